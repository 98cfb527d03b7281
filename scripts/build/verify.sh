# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh disable=SC2154
# Checks that the module was built from the chosen stack's headers and symbol versions alike.
# `rdmalat build` checks the same for other modules; this one must work without rdmalat.

# A module that fails a check may load and then crash, so it must not stay.
reject() {
	rm -f ib_rdma_lat.ko
	die "$@"
}

# verify_headers FILE: FILE is a compiler's list of the headers that it read.
verify_headers() {
	used=$(grep -o '[^[:space:]]*/rdma/ib_verbs\.h' "$1" | sort -u)
	[ -n "$used" ] || reject "$1 does not show which ib_verbs.h was compiled" "Run make clean, then make."
	for header in $used; do
		# Before 6.13 the kernel's build ran in its own tree and wrote paths relative to that.
		header=$(cd "$objtree" && realpath -m "$header")
		[ "$header" = "$(realpath "$stack_verbs_h")" ] ||
			reject "the symbol versions are those of $stack, but the compiler read $header" \
				"Such a module loads and then crashes. It must read $stack_verbs_h." \
				"Remove the include flags that you added, then run make again."
	done
}

verify_imports() {
	faults=$(nm -u ib_rdma_lat.ko |
		awk -f "$here/imports.awk" part=kernel "$KDIR/Module.symvers" part=stack "$stack_symvers" \
			part=recorded ib_rdma_lat.mod.c part=imports - | paste -s -d ' ')
	[ -z "$faults" ] ||
		reject "these imports are not the ones that RDMA stack $stack exports: $faults" \
			"Another stack's Module.symvers was used, or this stack lacks them." \
			"Leave KBUILD_EXTRA_SYMBOLS out and choose with STACK=, which sets the headers too."
}

verify_module() {
	verify_headers bindings/.helpers.o.cmd
	verify_headers generated/bindings.d
	verify_imports
}
