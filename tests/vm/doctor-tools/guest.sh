#!/bin/bash
# lab: kernels= all=vendor module=no deadline=3600 append=kmemleak=off append=lockdep.prove_locking=0 packages=dkms,initramfs-tools
# doctor with the real DKMS, initramfs-tools, kmod, libibverbs and perftest.
. /repo/tests/vm/lib.sh
. /repo/tests/vm/lib/doctor.sh

IMAGE=/boot/initrd.img-$KERNEL_RELEASE

# run_fix_with STEP COMMAND: runs the fix, with COMMAND in place of the step that prepare.sh ran.
run_fix_with() {
	assert_contains "$FIX" "$1"
	FIX=${FIX/"$1"/"$2"} run_fix
}

dkms_built_for_inbox() {
	cp -r "$FILES/src/client-1" /usr/src
	cp -a "$FILES/faulty-dkms/client" /var/lib/dkms
	dkms install client/1
	predict crc-mismatch client
	refused modprobe client
	run_fix_with "$(<"$FILES/dkms-step")" "cp -a $FILES/dkms/client /var/lib/dkms"
	modprobe client
	rmmod client
}

dkms_fails() {
	predict_from_log build-failed "$FILES/dkms-failure"
	assert_matches "$FIX" '^rdmalat doctor --log /.*/broken/1/build/make.log$'
	predict_from_log api-mismatch "$FILES/make.log"
}

predict_from_log() {
	predict "$1" "--log=$2"
}

in_tree_module_is_rebuilt() {
	predict crc-mismatch rpcrdma
	refused modprobe rpcrdma
	run_fix_with "rdmalat build ." "cd $FILES/rpcrdma"
	modprobe rpcrdma
	rmmod rpcrdma
}

stub_is_replaced() {
	predict stub siw
	run_fix_with "rdmalat build ." "cd $FILES/siw"
	modprobe siw
	rdma link add siw0 type siw netdev eth0
	rdma link delete siw0
	rmmod siw
}

fix_for_the_initramfs() {
	rdmalat doctor --json | jq -r '.findings[] | select(.id == "stale-initramfs") | .fix'
}

initramfs_holds_the_inbox_stack() {
	local inbox=kernel/drivers/infiniband/core/ib_core.ko
	mkdir -p /boot
	cp "$KDIR/.config" "/boot/config-$KERNEL_RELEASE"
	printf '%s\n' MODULES=list BUSYBOX=n COMPRESS=gzip RESUME=none FSTYPE=none >/etc/initramfs-tools/conf.d/lab
	echo ib_core >/etc/initramfs-tools/modules
	cpio --create --format=newc <<<"$MODULES/$inbox" | zstd >"$IMAGE"
	FIX=$(fix_for_the_initramfs)
	assert_contains "$FIX" "update-initramfs -u"
	run_fix
	assert_eq "$(fix_for_the_initramfs)" "" "the fix that is left"

	# As the next boot would: the image's core first, then the disk's modules over it.
	unmkinitramfs "$IMAGE" /tmp/image
	rdma link delete rxe0
	mapfile -t stack < <(lsmod | awk '$1 ~ /^(rdma|ib|iw)_/ { print $1 }')
	rmmod "${stack[@]}"
	insmod "$(find /tmp/image -name ib_core.ko)"
	modprobe rdma_cm

	# The real image is read too: it is stale once the disk has changed.
	cp "$MODULES/$inbox" "$(modinfo -n ib_core)"
	assert_contains "$(rdmalat doctor --json ib_core)" "$IMAGE holds /usr/lib/modules/$KERNEL_RELEASE/updates/dkms/ib_core.ko"
}

kmods_words() {
	output_means not-installed modprobe mlx5_ib
	output_means in-use rmmod ib_core
	output_means not-installed insmod ./none.ko
}

libibverbs_words() {
	mv /etc/libibverbs.d /tmp
	output_means verbs-library ibv_devinfo
	mv /tmp/libibverbs.d /etc
}

perftests_words() {
	output_means no-device ib_write_lat -d eth0
	output_means connection ib_write_lat -d rxe0 -x 1 192.0.2.1
	output_means connection rping -c -a 192.0.2.1 -C 1
	output_means test-settings ib_write_lat -c XX
}

this_boot_is_clean() {
	rdmalat doctor --log /run/boot.log
}

check "this boot's log is clean" this_boot_is_clean
check "what kmod prints" kmods_words
check "what libibverbs prints" libibverbs_words
check "what perftest and rping print" perftests_words
check "what DKMS prints" dkms_fails
check "DKMS built it for inbox" dkms_built_for_inbox
check "a module of the kernel under the vendor's stack" in_tree_module_is_rebuilt
check "a stub" stub_is_replaced
# This one leaves the stack broken.
check "the initramfs holds the inbox stack" initramfs_holds_the_inbox_stack
