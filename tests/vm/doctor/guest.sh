#!/bin/bash
# lab: kernels=vendor all=stock-lts module=no deadline=1800 append=kmemleak=off append=lockdep.prove_locking=0
# The kernel judges doctor: it predicts, the kernel answers, and the printed fix must work.
. /repo/tests/vm/lib.sh
. /repo/tests/vm/lib/doctor.sh

# stage CASE NAME: puts the case's faulty file back into its build directory, as $FILE.
stage() {
	FILE=$FILES/$2/$2.ko
	cp "$FILES/cases/$1/faulty.ko" "$FILE"
	cp "$FILES/cases/$1/record" "$FILES/$2/.$2.o.cmd"
}

# rebuild_works CASE NAME: prepare.sh ran the very fix that doctor printed, and its result loads.
rebuild_works() {
	assert_eq "$FIX" "$(<"$FILES/cases/$1/fix")" "the fix"
	loads "$FILES/cases/$1/mended.ko" "$2"
}

# needs_rebuild CASE NAME ID [ID_FROM_THE_LOG]
needs_rebuild() {
	stage "$1" "$2"
	predict "$3" "$FILE"
	refused insmod "$FILE"
	log_agrees "${4:-$3}"
	rebuild_works "$1" "$2"
}

built_for_inbox() {
	needs_rebuild inbox client crc-mismatch
	assert_contains "$(</tmp/report)" "built for inbox, but MLNX_OFED"
}

mixed_headers_pass_the_loader() {
	stage mixed client
	predict mixed-headers "$FILE"
	assert_eq "$ERRNO" null
	loads "$FILE" client
	rebuild_works mixed client
}

in_tree_module_under_the_vendor() {
	predict crc-mismatch svcrdma
	refused modprobe svcrdma
	log_agrees crc-mismatch
}

stub_loads_and_does_nothing() {
	predict stub siw
	modprobe siw
	assert_fails rdma link add siw0 type siw netdev eth0
}

without_versions_nothing_is_logged() {
	stage no-versions plain
	predict no-symbol-version "$FILE"
	refused insmod "$FILE"
	assert_lacks "$KERNEL_LOG" plain
	rebuild_works no-versions plain
}

# Debian refuses a classic table that lacks a symbol; an extended one only earns a warning.
built_without_the_exporters_symvers() {
	modprobe provider
	stage unversioned user
	predict no-symbol-version "$FILE"
	if [[ $ERRNO == null ]]; then
		loads "$FILE" user
		assert_contains "$(dmesg)" "user: no extended symbol version for"
	else
		refused insmod "$FILE"
		log_agrees no-symbol-version
	fi
	rebuild_works unversioned user
}

install_provider() {
	install -D "$1" "$MODULES/updates/provider.ko"
}

dependency_is_not_loaded() {
	install_provider "$FILES/provider/provider.ko"
	# For a later case, which is spared a depmod of its own.
	cp "$FILES/shelf/shelf.ko" "$MODULES/updates"
	predict stale-index provider
	refused modprobe provider
	run_fix
	predict missing-symbol "$FILES/cases/licence/mended.ko"
	refused insmod "$FILES/cases/licence/mended.ko"
	log_agrees missing-symbol
	run_fix
	loads "$FILES/cases/licence/mended.ko" user
}

namespace_is_not_imported() {
	modprobe provider
	needs_rebuild namespace spaced namespace
	assert_contains "$ADVICE" "Add $(<"$FILES/cases/namespace/line") to"
}

licence_hides_symbols() {
	modprobe provider
	needs_rebuild licence user license missing-symbol
}

second_exporter() {
	modprobe provider
	predict duplicate-export "$FILES/twin/twin.ko"
	refused insmod "$FILES/twin/twin.ko"
	assert_contains "$KERNEL_LOG" "twin: exports duplicate symbol"
	run_fix
	loads "$FILES/twin/twin.ko" twin
}

proprietary_exporter() {
	# Only its file says which of its exports are for GPL modules.
	install_provider "$FILES/proprietary.ko"
	insmod "$MODULES/updates/provider.ko"
	predict license "$FILES/cases/licence/mended.ko"
	refused insmod "$FILES/cases/licence/mended.ko"
	assert_contains "$KERNEL_LOG" "from proprietary module provider"
	# The advice: a GPL-compatible build of the exporter.
	rmmod provider
	insmod "$FILES/provider/provider.ko"
	loads "$FILES/cases/licence/mended.ko" user
}

loaded_stack_is_not_the_installed_one() {
	local core
	core=$(modinfo -n ib_core)
	rdma link delete rxe0
	modprobe -r rdma_rxe siw
	mapfile -t users < <(lsmod | awk '$1 ~ /^(rdma|ib|iw)_/ { print $1 }')
	rmmod "${users[@]}"
	insmod "$MODULES/kernel/drivers/infiniband/core/ib_core.ko"
	predict "crc-mismatch stale-module" "$FILES/cases/inbox/mended.ko"
	assert_contains "$(</tmp/report)" "$core"
	refused insmod "$FILES/cases/inbox/mended.ko"
	run_fix
	loads "$FILES/cases/inbox/mended.ko" client
}

dependency_is_stuck() {
	modprobe provider init_seconds=3600 &>/dev/null &
	local loader=$!
	eventually 60 grep -q '^provider .* Loading' /proc/modules
	predict dependency-busy "$FILES/cases/licence/mended.ko"
	dmesg --clear
	assert_fails insmod "$FILES/cases/licence/mended.ko"
	KERNEL_LOG=$(dmesg) log_agrees dependency-busy
	kill "$loader"
	eventually 60 grep -q '^provider .* Live' /proc/modules
	loads "$FILES/cases/licence/mended.ko" user
}

is_loaded() {
	grep -q "^$1 " /proc/modules
}

# setting_is_taken_out ID LINE COMMAND...: the line keeps that command from loading the provider.
setting_is_taken_out() {
	printf '%s\n' "# A site's rules" "$2" >/usr/lib/modprobe.d/site.conf
	predict "$1" provider
	"${@:3}" provider || true
	assert_fails is_loaded provider
	run_fix
	"${@:3}" provider
	is_loaded provider
}

# replace_on_disk NAME: the installed file becomes another build than the loaded one.
replace_on_disk() {
	local file id
	file=$(modinfo -n "$1")
	id=$(od -An -v -tx1 -j16 "/sys/module/$1/notes/.note.gnu.build-id" | tr -d ' \n')
	xz --decompress --force --stdout "$file" | perl -0777 -pe "\$id = pack 'H*', '$id'; s/\\Q\$id\\E/reverse \$id/e" >/tmp/other.ko
	cp /tmp/other.ko "$file"
}

a_mount_is_not_pulled_away() {
	modprobe shelf
	mount --mkdir -t shelf none /tmp/shelf
	replace_on_disk shelf
	predict stale-module shelf
	assert_contains "$ADVICE" "/tmp/shelf is mounted"
	assert_lacks "$FIX" rmmod
	umount /tmp/shelf
	predict stale-module shelf
	run_fix
	is_loaded shelf
	rdmalat doctor shelf
}

the_network_is_not_pulled_away() {
	replace_on_disk virtio_net
	predict stale-module virtio_net
	assert_contains "$ADVICE" "drives the interface eth0"
	assert_lacks "$FIX" rmmod
}

xz_check_is_not_crc32() {
	xz --stdout "$FILES/cases/magic/mended.ko" >"$MODULES/updates/plain.ko.xz"
	echo "updates/plain.ko.xz:" >>"$MODULES/modules.dep"
	predict compression plain
	refused insmod "$MODULES/updates/plain.ko.xz"
	log_agrees compression
	run_fix
	loads "$MODULES/updates/plain.ko.xz" plain
}

# assert_bound_to VERSION: the dynamic loader gave the library that ibv_get_device_list.
assert_bound_to() {
	assert_eq "$(./program)" "$1" "the version that the loader bound"
}

library_linked_without_libibverbs() {
	cp -r "$FILES/verbs" /tmp
	cd /tmp/verbs || return
	predict old-verbs-abi ./program
	assert_eq "$SYMBOLS" ibv_get_device_list
	assert_bound_to IBVERBS_1.0
	run_fix
	assert_bound_to IBVERBS_1.1
	rdmalat doctor ./program
}

# signing_mends FILE: only this kernel's key is at hand to show it.
signing_mends() {
	cp "$1" /tmp/plain.ko
	predict signature /tmp/plain.ko
	refused insmod /tmp/plain.ko
	log_agrees signature
	run_fix
	rdmalat doctor /tmp/plain.ko
	loads /tmp/plain.ko plain
}

lockdown_refuses_unsigned() {
	mountpoint -q /sys/kernel/security || mount -t securityfs none /sys/kernel/security
	echo integrity >/sys/kernel/security/lockdown
	signing_mends "$FILES/cases/magic/mended.ko"
}

enforcement_refuses_a_strangers_key() {
	echo 1 >/sys/module/module/parameters/sig_enforce
	signing_mends "$FILES/stranger.ko"
}

after_case() {
	rm -f /{etc,usr/lib}/modprobe.d/site.conf
	! grep -q '^provider .* Live' /proc/modules || rmmod provider
}

# Cases put faulty files back in place, so they get a writable copy at the same path.
cp -a "$FILES" /tmp/files
mount --bind /tmp/files "$FILES"

check "another version magic" needs_rebuild magic plain wrong-kernel
check "another module_layout" needs_rebuild layout plain wrong-kernel
check "another struct module" needs_rebuild size plain wrong-kernel
check "a stripped module" needs_rebuild stripped plain stripped
check "a proprietary exporter" proprietary_exporter
check "a dependency is not indexed, then not loaded" dependency_is_not_loaded
check "built without the exporter's symvers" built_without_the_exporters_symvers
check "a namespace is not imported" namespace_is_not_imported
check "the licence hides symbols" licence_hides_symbols
check "a second exporter" second_exporter
check "modprobe.d runs a command instead" setting_is_taken_out blocked "install provider /bin/true" modprobe
if ((ALL)); then
	check "modprobe.d blacklists it" setting_is_taken_out blocked "blacklist provider" modprobe --use-blacklist
	check "modprobe.d turns it off" setting_is_taken_out blocked "alias provider off" modprobe
	check "modprobe.d gives a bad value" setting_is_taken_out bad-parameter "options provider x=1 init_seconds=soon" modprobe
	check "a mount stands on a stale module" a_mount_is_not_pulled_away
fi
check "a library linked without libibverbs" library_linked_without_libibverbs
if [[ $KERNEL == vendor ]]; then
	check "no symbol versions at all" without_versions_nothing_is_logged
	check "built for inbox" built_for_inbox
	check "vendor CRCs over inbox headers" mixed_headers_pass_the_loader
	check "an in-tree module under the vendor's stack" in_tree_module_under_the_vendor
	check "a stub" stub_loads_and_does_nothing
	check "the loaded stack is not the installed one" loaded_stack_is_not_the_installed_one
	# Neither of these can be undone.
	check "lockdown refuses an unsigned module" lockdown_refuses_unsigned
	check "enforcement refuses a stranger's key" enforcement_refuses_a_strangers_key
else
	check "the network stands on a stale module" the_network_is_not_pulled_away
	check "an xz check that the kernel lacks" xz_check_is_not_crc32
	check "a dependency is stuck in its init" dependency_is_stuck
fi
