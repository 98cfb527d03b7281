# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Messages, and facts about the kernel build tree in $KDIR.

say() {
	printf 'ib_rdma_lat: %s\n' "$*"
}

# die CAUSE [FIX...]
die() {
	say "error: $1" >&2
	shift
	[ $# -eq 0 ] || printf '  %s\n' "$@" >&2
	exit 1
}

have() {
	command -v "$1" >/dev/null 2>&1
}

# install_hint APT_PACKAGE DNF_PACKAGE [ZYPPER_PACKAGE]
install_hint() {
	if have dnf; then
		echo "sudo dnf install $2"
	elif have zypper; then
		echo "sudo zypper install ${3:-$2}"
	else
		echo "sudo apt install $1"
	fi
}

# The kernel's build splits paths at spaces and gives the other characters a meaning.
require_plain_path() {
	case $1 in
	*[[:space:]:%\#\$\'\"\\]*)
		die "the kernel's build cannot use the path '$1'" \
			"Use a folder with no space, quote or any of : % # \$ \\ in its path."
		;;
	esac
}

# Prints the value of CONFIG_$1, or nothing.
config() {
	sed -n "s/^CONFIG_$1=//p" "$KDIR/include/config/auto.conf" | tr -d '"'
}

# Makes KDIR absolute. Sets `release`, and `srctree`, which holds the kernel's own headers.
open_kernel() {
	if [ ! -f "$KDIR/include/config/auto.conf" ] || [ ! -f "$KDIR/Makefile" ]; then
		case $KDIR in
		*/lib/modules/*/build) release=$(basename "$(dirname "$KDIR")") ;;
		*) release=$(uname -r) ;;
		esac
		die "$KDIR is not a configured kernel build tree" \
			"Install the headers: $(install_hint "linux-headers-$release" "kernel-devel-$release" kernel-default-devel)" \
			"or name the tree: make KDIR=DIR"
	fi
	KDIR=$(realpath "$KDIR")
	require_plain_path "$KDIR"
	[ -s "$KDIR/Module.symvers" ] ||
		die "$KDIR has no Module.symvers" "Build that kernel's modules first: make -C $KDIR modules"
	release=$(sed -n 's/^#define UTS_RELEASE "\(.*\)"/\1/p' "$KDIR/include/generated/utsrelease.h")

	# A tree built apart from its source has a Makefile that only includes the real one.
	srctree=$(sed -n 's|^include \([^$]*\)/Makefile$|\1|p' "$KDIR/Makefile")
	srctree=$(cd "$KDIR" && realpath -e "${srctree:-.}" 2>/dev/null) ||
		die "the source tree that $KDIR/Makefile includes is missing" \
			"Reinstall the kernel's headers, with the -common package on Debian."
}
