# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh disable=SC2154
# Finds the rustc, bindgen and C compiler that suit the kernel, or says what to install.

OLDEST_BINDGEN=0.65.1

require_rust_kernel() {
	[ "$(config RUST)" = y ] ||
		die "kernel $release was built without Rust (CONFIG_RUST), so it cannot load this module" \
			"Boot a kernel that has it, such as Debian's 7.3, or name one: make KDIR=DIR" \
			"rdmalat needs no such kernel: cargo build --release -p rdmalat, then rdmalat run --user"
}

# Prints 1.85.1 for "rustc 1.85.1 (4eb161250 2025-03-15)".
version_number() {
	echo "$1" | cut -d ' ' -f 2
}

# tool_with_version TEXT CANDIDATE...: prints the first whose --version says TEXT.
tool_with_version() {
	text=$1
	shift
	for tool; do
		if [ "$("$tool" --version 2>/dev/null)" = "$text" ]; then
			command -v "$tool"
			return
		fi
	done
	return 1
}

# Sets `rustc`. Metadata and symbol names hold the compiler's whole version text, so only the very
# build that compiled the kernel will do. It is often installed but not first on PATH.
find_rustc() {
	wanted=$(config RUSTC_VERSION_TEXT)
	number=$(version_number "$wanted")
	if [ -n "${RUSTC:-}" ]; then
		set -- "$RUSTC"
	else
		set -- rustc /usr/bin/rustc "rustc-${number%.*}" "/usr/lib/rust-${number%.*}/bin/rustc" \
			"${RUSTUP_HOME:-${HOME:-}/.rustup}"/toolchains/*/bin/rustc
	fi
	rustc=$(tool_with_version "$wanted" "$@") && return

	case $wanted in
	*'source tarball'* | *Fedora* | *'Red Hat'*)
		fix="$(install_hint "rustc rust-src" "rust-$number rust-src-$number")"
		fix="$fix (version $number; Ubuntu calls it rustc-${number%.*}). rustup's $number is another build."
		;;
	*) fix="rustup toolchain install $number --component rust-src" ;;
	esac
	die "kernel $release needs the compiler that built it: $wanted" \
		"Found: $("$1" --version 2>/dev/null || echo "no $1")" \
		"Install it: $fix" "If it is installed, name it: make RUSTC=FILE"
}

# Sets `bindgen`, to the kernel's own version if that is installed.
find_bindgen() {
	wanted=$(config BINDGEN_VERSION_TEXT)
	number=$(version_number "$wanted")
	bindgen_fix="Install it: $(install_hint bindgen bindgen-cli), or cargo install --locked bindgen-cli --version $number"
	if [ -n "${BINDGEN:-}" ]; then
		set -- "$BINDGEN"
	else
		set -- bindgen /usr/bin/bindgen "bindgen-${number%.*}"
	fi
	bindgen=$(tool_with_version "$wanted" "$@" || command -v "$1") ||
		die "$1 is not installed (kernel $release was built with $wanted)" "$bindgen_fix"

	found=$(version_number "$("$bindgen" --version 2>/dev/null)")
	printf '%s\n' "$OLDEST_BINDGEN" "$found" | sort -C -V ||
		die "$bindgen is version ${found:-unknown}; $OLDEST_BINDGEN or later is needed" "$bindgen_fix"
	"$bindgen" --formatter none "$KDIR/include/generated/utsrelease.h" >/dev/null 2>&1 ||
		die "$bindgen cannot read C: it finds no libclang" \
			"Install it: $(install_hint libclang-dev clang-devel), or set LIBCLANG_PATH"
}

# Sets `c_toolchain` to the argument, if any, that gives the kernel's build its own C compiler: it
# takes gcc unless told, and then passes it clang's flags.
find_c_toolchain() {
	c_toolchain=${LLVM:+LLVM=$LLVM}
	[ -z "$c_toolchain" ] && [ "$(config CC_IS_CLANG)" = y ] || return 0
	have "${CC:-clang}" ||
		die "kernel $release was built with clang, and ${CC:-clang} is not installed" \
			"Install it: $(install_hint "clang lld llvm" "clang lld llvm")" \
			"If it is installed, name it: make CC=FILE, or make LLVM=-VERSION"
	c_toolchain=CC=${CC:-clang}
	[ "$(config LD_IS_LLD)" != y ] || c_toolchain=LLVM=1
}

# Whether the headers come with the kernel's Rust metadata.
has_metadata() {
	if [ -L "$KDIR/rust" ] && [ ! -e "$KDIR/rust" ]; then
		die "the Rust metadata of $release is in a package of its own" \
			"Install it: sudo apt install linux-lib-rust-$release"
	fi
	[ -f "$KDIR/rust/libkernel.rmeta" ]
}

# Regenerating the kernel's metadata takes more than compiling a module does.
require_metadata_tools() {
	wanted=$(config BINDGEN_VERSION_TEXT)
	[ "$("$bindgen" --version)" = "$wanted" ] ||
		die "regenerating the Rust metadata of $release needs $wanted, not $("$bindgen" --version)" \
			"$bindgen_fix" "If it is installed, name it: make BINDGEN=FILE"
	library=${RUST_LIB_SRC:-$("$rustc" --print sysroot)/lib/rustlib/src/rust/library}
	[ -f "$library/core/src/lib.rs" ] ||
		die "the source of Rust's core library is not in $library" \
			"Install it: $(install_hint rust-src rust-src), or rustup component add rust-src"
}
