#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Stands in for rustc while the kernel's metadata is regenerated, and leaves out the work that the
# metadata does not depend on. The crates keep their flags, which decide what the kernel exports.
set -eu

for argument; do
	shift
	case $argument in
	# Only the macros, which run on the host, are built with -O.
	-O) ;;
	# With no code at all rustc would leave the bodies of inline functions out of the metadata.
	--emit=obj=*) set -- "$@" "--emit=llvm-bc=${argument#--emit=obj=}" -Cno-prepopulate-passes -Awarnings ;;
	*) set -- "$@" "$argument" ;;
	esac
done
exec "$REAL_RUSTC" "$@"
