#!/bin/bash
# Process 1 of a guest: sets up the network and rxe0, then runs the guest's script.
#
# xtask reads the virtio port. A line that starts with the byte 036 is a message to it
# (xtask/src/lab/message.rs); all else is the script's output.
set -eu
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 SHARED=/shared

# The kernel hands its unknown parameters to init as variables.
export GUEST=${lab_guest:?}
own=$SHARED/.lab/$GUEST
set -a
# shellcheck source=/dev/null
. "$own/environment"
set +a
# shellcheck source=scripts/lab/guest/peers.sh
. /repo/scripts/lab/guest/peers.sh

set_up_network() {
	local n
	echo "guest$GUEST" >/proc/sys/kernel/hostname
	{
		echo "127.0.0.1 localhost"
		echo "::1 localhost"
		for ((n = 1; n <= GUESTS; n++)); do echo "192.0.2.$n guest$n"; done
	} >/etc/hosts
	: >/etc/resolv.conf
	echo 0 >/proc/sys/net/ipv6/conf/eth0/accept_dad
	ip -batch - <<-END
		link set lo up
		link set eth0 mtu 1500 up
		address add 192.0.2.$GUEST/24 dev eth0
		address add 2001:db8::$GUEST/64 dev eth0 nodad
	END
}

set_up_rdma() {
	# Before Linux 6.14 rxe gets its checksum from the crypto API.
	[[ $KERNEL_RELEASE != 6.* ]] || modprobe --quiet crc32_generic || true
	modprobe --all rdma_rxe rdma_ucm
	rdma link add rxe0 type rxe netdev eth0
	# There is no udev to open these to all users.
	chmod 666 /dev/infiniband/*
}

ports=(/dev/vport*)
until [[ -c ${ports[0]} ]]; do
	nap
	ports=(/dev/vport*)
done
exec 9> >(exec cat >"${ports[0]}")
exec </dev/null >&9 2>&9
trap 'tell_host exit $?; while :; do nap 3600; done' EXIT

export BOOT=1
[[ ! -f $own/boots ]] || BOOT=$(($(<"$own/boots") + 1))
echo "$BOOT" >"$own/boots"
tell_host up

set_up_network
set_up_rdma
ulimit -l unlimited
cd /tmp

if [[ ! -f $own/script ]]; then
	setsid --wait --ctty bash --login <>"/dev/$(</sys/class/tty/console/active)" >&0 2>&0 || true
	busybox poweroff -f
fi

# A shell takes seconds to read past the boot's lines.
dmesg --read-clear >/run/boot.log
barrier lab-start
tell_host start
status=0
"$own/script" || status=$?
dmesg >"$own/dmesg"
exit "$status"
