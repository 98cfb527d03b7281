#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# What `make` runs. With the argument `metadata` it stops once the kernel's Rust metadata is there,
# and with `try-kernel` it only tries whether the kernel's runtime can be had without a download.
# shellcheck source-path=SCRIPTDIR
set -eu

here=$(dirname "$(realpath "$0")")
. "$here/kernel.sh"
. "$here/cache.sh"
. "$here/toolchain.sh"
. "$here/metadata.sh"
. "$here/runtime.sh"
. "$here/stack.sh"
. "$here/verify.sh"

# kbuild FOLDER ARGUMENT...
kbuild() {
	folder=$1
	shift
	"${MAKE:-make}" -C "$objtree" M="$folder" ${c_toolchain:+"$c_toolchain"} RUSTC="$rustc" BINDGEN="$bindgen" "$@"
}

prepare_kernel_runtime() {
	require_kernel_toolchain
	find_metadata
	kbuild "$PWD/bindings/probes/kernel_crate" probe.o CLIPPY= KRUSTFLAGS= >/dev/null 2>&1 ||
		die "the Rust support of kernel $release is too old" "Build without it: make RUNTIME=own"
}

# Sets `runtime`, and `why` for the line that names it.
choose_runtime() {
	runtime=${RUNTIME:-auto} why="named by RUNTIME="
	case $runtime in
	kernel | own) ;;
	auto)
		runtime=kernel why="kernel $release has Rust"
		# Whoever names the kernel's source wants it used. In a condition, only a process keeps set -e.
		[ -n "${KERNEL_SOURCE:-}" ] || { obstacle=$("$here/module.sh" try-kernel 2>&1 >&3); } 3>&1 ||
			runtime=own why=$(echo "$obstacle" | sed -n 's/^ib_rdma_lat: error: //p' | tail -n 1)
		;;
	*) die "there is no runtime '$runtime'" "Give RUNTIME=auto, kernel or own." ;;
	esac
}

require_plain_path "$PWD"
open_kernel
find_c_toolchain
may_download=yes
case ${1:-} in
metadata) prepare_kernel_runtime; exit ;;
try-kernel) may_download=; prepare_kernel_runtime; exit ;;
esac

choose_runtime
if [ "$runtime" = kernel ]; then require_kernel_toolchain; else require_own_toolchain; fi
say "using the runtime '$runtime' and rustc $(version_of "$rustc") ($why)"
choose_stack
objtree=$KDIR runtime_dir=
if [ "$runtime" = own ]; then
	find_runtime
elif [ -n "${obstacle+tried}" ]; then
	find_metadata
else
	prepare_kernel_runtime
fi

extra_symbols=${KBUILD_EXTRA_SYMBOLS:-}
[ "$stack" = inbox ] || extra_symbols="$stack_symvers $extra_symbols"
clippy=$(dirname "$rustc")/clippy-driver
[ -x "$clippy" ] || clippy="clippy-driver"

kbuild "$PWD" modules RUNTIME="$runtime" RUNTIME_DIR="$runtime_dir" BINDGEN_FLAGS="$bindgen_flags" \
	CLIPPY_DRIVER="${CLIPPY_DRIVER:-$clippy}" \
	STACK_CFLAGS="${STACK_CFLAGS-$stack_cflags}" KBUILD_EXTRA_SYMBOLS="$extra_symbols" \
	IB_CORE_BUILD_ID="${IB_CORE_BUILD_ID-$build_id}"
verify_module
