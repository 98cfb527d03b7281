# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh disable=SC2154,SC2034
# Turns STACK=, or rdmalat's answer, into headers, symbol versions and ib_core's build id.

# Sets `rdmalat` to the one on PATH, or to one built from this checkout.
find_rdmalat() {
	rdmalat=$(command -v "${RDMALAT:-rdmalat}") && return
	if [ -n "${RDMALAT:-}" ] || [ ! -f cli/Cargo.toml ] || ! have cargo; then
		die "${RDMALAT:-rdmalat}, which finds the live RDMA stack, is not installed and cannot be built here" \
			"Install rdmalat or cargo ($(install_hint cargo cargo))," \
			"or name the stack yourself: make STACK=inbox, or make STACK=/usr/src/ofa_kernel/..."
	fi
	say "building rdmalat, which finds the live RDMA stack"
	# RUSTC is the kernel's compiler, which may be too old for rdmalat.
	env -u RUSTC cargo build --quiet --locked --package rdmalat --target-dir "${CARGO_TARGET_DIR:-target}" ||
		die "could not build rdmalat" "Name the stack yourself: make STACK=inbox, or make STACK=DIR"
	rdmalat=${CARGO_TARGET_DIR:-target}/debug/rdmalat
}

# Sets `stack`, `build_id` and `reason` from the evidence on this machine.
ask_rdmalat() {
	find_rdmalat
	choice=$("$rdmalat" stacks --choice --kernel-release "$release" --kdir "$KDIR" "$@") ||
		die "no RDMA stack was chosen" "\`rdmalat stacks\` shows the evidence; make STACK=inbox|DIR overrides it."
	stack=$(echo "$choice" | sed -n 's/^stack=//p')
	build_id=$(echo "$choice" | sed -n 's/^build_id=//p')
	reason=$(echo "$choice" | sed -n 's/^reason=//p')
}

# Prints the path, below the kernel's modules, from which modprobe would load the module $1.
installed_module() {
	sed -n -E "s|^([^:]*/$1\.ko[^:]*):.*|\1|p" "/lib/modules/$release/modules.dep" 2>/dev/null || :
}

# Sets what `ask_rdmalat` does, where the evidence leaves no doubt. An offline node cannot build rdmalat.
recognise_stack() {
	core=$(installed_module ib_core)
	[ -n "$core" ] || return
	build_id=$(module_build_id "/lib/modules/$release/$core")
	loaded=/sys/module/ib_core/notes/.note.gnu.build-id
	if [ -z "$*" ] && [ "$release" = "$(uname -r)" ] && [ -e "$loaded" ]; then
		[ "$(od -A n -v -j 16 -t x1 "$loaded" | tr -d ' \n')" = "$build_id" ] || return
	fi
	stack=inbox reason="the installed ib_core is the kernel's own"
	case $core in kernel/*) return 0 ;; esac

	reason="its CRCs are those that the installed rdma_cm needs"
	needed=$(PATH=$PATH:/usr/sbin:/sbin modprobe --dump-modversions "/lib/modules/$release/$(installed_module rdma_cm)" 2>/dev/null)
	for stack in /usr/src/ofa_kernel*/*/"$release" /usr/src/ofa_kernel/*/* /usr/src/ofa_kernel/* /usr/src/compat-rdma; do
		[ -f "$stack/Module.symvers" ] && echo "$needed" | awk '
			NR == FNR { needed[$2] = $1 ""; next }
			$2 in needed { if (needed[$2] == $1 "") same++; else differs = 1 }
			END { exit differs || !same }' - "$stack/Module.symvers" && stack=$(realpath "$stack") && return
	done
	return 1
}

# find_stack [--installed]
find_stack() {
	if [ -n "${RDMALAT:-}" ] || have rdmalat || ! recognise_stack "$@"; then ask_rdmalat "$@"; fi
}

# Prints the ib_core file that belongs to $stack, if there is one.
ib_core_file() {
	core=drivers/infiniband/core/ib_core.ko
	modules=/lib/modules/$release
	if [ "$stack" = inbox ]; then
		set -- "$KDIR/$core" "$modules/kernel/$core"*
	else
		set -- "$stack/$core" "$modules/$(installed_module ib_core | grep -v '^kernel/' || :)"
	fi
	for file; do
		[ ! -f "$file" ] || { echo "$file" && return; }
	done
}

# Prints the GNU build id of the module file $1.
module_build_id() (
	plain=$(mktemp)
	trap 'rm -f "$plain"' EXIT
	case $1 in
	*.xz) xz -d ;;
	*.zst) zstd -d ;;
	*) gzip -d -f ;;
	esac <"$1" >"$plain" || exit 0
	LC_ALL=C readelf -n "$plain" 2>/dev/null | sed -n 's/.*Build ID: //p'
)

# Sets `stack` (inbox, or a folder), `stack_cflags`, `stack_symvers`, `stack_verbs_h` and `build_id`.
choose_stack() {
	if [ -z "${STACK:-}" ]; then
		find_stack
	elif [ "$STACK" = installed ]; then
		find_stack --installed
	else
		stack=$STACK reason="named by STACK=" build_id=
		[ "$stack" = inbox ] || stack=$(realpath -m "$stack")
		file=$(ib_core_file)
		[ -z "$file" ] || build_id=$(module_build_id "$file")
	fi

	if [ "$stack" = inbox ]; then
		[ -n "$(config INFINIBAND_ADDR_TRANS)" ] ||
			die "kernel $release has no RDMA stack of its own" \
				"Build it with CONFIG_INFINIBAND and CONFIG_INFINIBAND_ADDR_TRANS, or install a vendor's stack."
		stack_cflags=
		stack_symvers=$KDIR/Module.symvers
		stack_verbs_h=$srctree/include/rdma/ib_verbs.h
	else
		require_plain_path "$stack"
		stack_symvers=$stack/Module.symvers
		stack_verbs_h=$stack/include/rdma/ib_verbs.h
		for file in "$stack_symvers" "$stack_verbs_h"; do
			[ -s "$file" ] || die "$stack is not the development tree of an RDMA stack: it lacks ${file#"$stack"/}" \
				"Leave STACK= out, or see which trees there are: rdmalat stacks"
		done
		stack_cflags="-I$stack/include -I$stack/include/uapi"
		[ ! -f "$stack/include/linux/compat-2.6.h" ] ||
			stack_cflags="$stack_cflags -include linux/kconfig.h -include $stack/include/linux/compat-2.6.h"
	fi
	say "building for $release against RDMA stack $stack ($reason)"
}
