#!/bin/bash
# Long runs and many of them, on one CPU: no lockup, no stall, and flat memory.
# `lts` preempts nothing, so there a loop that does not yield locks up.
# lab: cpus=1 kernels= all=lts rdmalat=no deadline=14400
. /repo/tests/vm/lib.sh
. /repo/tests/vm/lib/faults.sh

# Longer than the kernel's limits for a soft lockup and for an RCU stall, either of which fails the scenario.
a_long_run() {
	control role=loopback "dev=${provider}0" server_ip=192.0.2.1 duration=30 timeout=300 "$@"
	assert_result cpus=1
}

# Leaves in $REPLY the KiB that are neither free nor cache.
used_kib() {
	echo 3 >/proc/sys/vm/drop_caches
	REPLY=$(awk '/^MemTotal/ { used = $2 } /^(MemFree|Cached|SReclaimable):/ { used -= $2 } END { print used }' /proc/meminfo)
	# Free pages on the per-CPU lists are not in MemFree.
	REPLY=$((REPLY - $(awk '$1 == "count:" { pages += $2 } END { print pages * 4 }' /proc/zoneinfo)))
}

# is_flat KIB: sockets and connection ids linger for up to a minute.
is_flat() {
	nap 2
	used_kib
	echo "memory grew by $((REPLY - $1)) KiB"
	((REPLY - $1 < 3072))
}

# stays_flat COUNT COMMAND...: the first tenth fills the kernel's caches.
stays_flat() {
	local count before
	for ((count = 1; count <= $1; count++)); do
		"${@:2}"
		if ((count == $1 / 10)); then used_kib && before=$REPLY; fi
	done
	eventually 120 is_flat "$before"
}

load_and_unload() {
	insmod "$KO" role=loopback "dev=${provider}0" server_ip=192.0.2.1 iters=1 warmup=0 timeout=300
	rmmod ib_rdma_lat
}

# connections COUNT: to a server that insmod started, so that no unread lines pile up.
connections() {
	load role=server "dev=${provider}0" timeout=300
	trap unload EXIT
	stays_flat "$1" assert_measures role=client server_ip=192.0.2.1
}

for provider in rxe siw; do
	use_provider "$provider"
	load
	check "$provider: a long run that spins" a_long_run poll=spin
	check "$provider: a long stream" a_long_run test=bw size=64k depth=16
	unload
	check "$provider: 500 loads and unloads" stays_flat 500 load_and_unload
	check "$provider: 5,000 connections to one server" connections 5000
done
CASE_FILTER='' check_nothing_is_left
