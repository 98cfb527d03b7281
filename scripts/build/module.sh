#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# What `make` runs. With the argument `metadata` it stops once the kernel's Rust metadata is there.
# shellcheck source-path=SCRIPTDIR
set -eu

here=$(dirname "$(realpath "$0")")
. "$here/kernel.sh"
. "$here/toolchain.sh"
. "$here/metadata.sh"
. "$here/stack.sh"
. "$here/verify.sh"

require_plain_path "$PWD"
open_kernel
require_rust_kernel
find_rustc
find_bindgen
find_c_toolchain
if [ "${1:-}" = metadata ]; then
	find_metadata
	exit
fi
choose_stack
find_metadata

extra_symbols=${KBUILD_EXTRA_SYMBOLS:-}
[ "$stack" = inbox ] || extra_symbols="$stack_symvers $extra_symbols"
clippy=$(dirname "$rustc")/clippy-driver
[ -x "$clippy" ] || clippy="clippy-driver"

"${MAKE:-make}" -C "$objtree" M="$PWD" modules ${c_toolchain:+"$c_toolchain"} \
	RUSTC="$rustc" BINDGEN="$bindgen" CLIPPY_DRIVER="${CLIPPY_DRIVER:-$clippy}" \
	STACK_CFLAGS="${STACK_CFLAGS-$stack_cflags}" KBUILD_EXTRA_SYMBOLS="$extra_symbols" \
	IB_CORE_BUILD_ID="${IB_CORE_BUILD_ID-$build_id}"
verify_module
