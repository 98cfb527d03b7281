# shellcheck shell=bash
# The guest's devices and kernel.

# has_option NAME...: the kernel was built with one of these.
has_option() {
	local IFS='|'
	grep -q -E "^CONFIG_($*)=[ym]" "/boot/config-$KERNEL_RELEASE"
}

# use_provider rxe|siw: makes rxe0 or siw0 the only RDMA device on eth0.
use_provider() {
	local other
	[[ ! -d /sys/class/infiniband/${1}0 ]] || return 0
	for other in rxe0 siw0; do
		[[ ! -d /sys/class/infiniband/$other ]] || rdma link delete "$other"
	done
	rdma link add "${1}0" type "$1" netdev eth0
}

# has_siw: Debian's kernels lack it.
has_siw() {
	has_option RDMA_SIW
}

# wants_rxe: for a scenario that runs on Debian's kernels too, and without --all leaves rxe to those.
wants_rxe() {
	[[ $ALL == 1 || $KERNEL != checked ]]
}

# Options for a run of atomics. That kernel's rxe answers none of another host, perftest's included.
ATOMICS_PLACE=()
# shellcheck disable=SC2034
[[ $KERNEL != stock-5.10 ]] || ATOMICS_PLACE=(role=loopback server_ip=192.0.2.1)

# rxe_counter NAME: leaves one of rxe0's counters, such as sent_pkts, in $REPLY.
rxe_counter() {
	local folder=/sys/class/infiniband/rxe0/ports/1/hw_counters
	echo 0 >"$folder/lifespan"
	# The kernel serves the old value until the next tick.
	nap 0.03
	read -r REPLY <"$folder/$1"
}

# rxe fails that queue pair for good if it has to send while there is no route.
has_lost_its_management_qp() {
	[[ $(rdma resource show qp) == *"type GSI state ERR"* ]]
}

# The core gives a RoCE port the GID for an address a moment after the address has come.
has_its_gid() {
	local index gid
	for index in 0 1 2 3 4 5 6 7; do
		read -r gid <"/sys/class/infiniband/rxe0/ports/1/gids/$index"
		[[ $gid != *:ffff:c000:0201 ]] || return 0
	done
	return 1
}

has_kmemleak() {
	[[ -e /sys/kernel/debug/kmemleak && $(</proc/cmdline) != *kmemleak=off* ]]
}

# assert_no_leak: kmemleak finds nothing.
# Needs the `checked` or `vendor` kernel.
assert_no_leak() {
	local report
	has_kmemleak || fail "this kernel has no kmemleak"
	# It reports only objects that are five seconds old and were unchanged between two scans.
	echo scan >/sys/kernel/debug/kmemleak
	nap 5
	echo scan >/sys/kernel/debug/kmemleak
	report=$(</sys/kernel/debug/kmemleak)
	[[ -z $report ]] || fail "kmemleak reports: $report"
}

# assert_no_rdma_resources: no connection id, queue pair or region outlives its run.
assert_no_rdma_resources() {
	local left
	left=$(rdma_resources)
	assert_eq "$left" "" "what the RDMA core still tracks"
}

# rdma_resources: prints those that are not the core's own.
rdma_resources() {
	local all
	all=$(printf 'resource show %s\n' cm_id qp mr cq pd | rdma --batch -)
	grep -v -F '[ib_core]' <<<"$all" || true
}

# eth0_counter NAME: leaves one of eth0's counters, such as rx_bytes, in $REPLY.
eth0_counter() {
	read -r REPLY <"/sys/class/net/eth0/statistics/$1"
}

# await_traffic: returns once a test is under way on eth0. Setting one up takes fewer packets than this.
await_traffic() {
	eth0_counter rx_packets
	eventually 120 has_received $((REPLY + 200))
}

has_received() {
	eth0_counter rx_packets
	((REPLY >= $1))
}

# check_nothing_is_left: the closing cases of a scenario, for the kernel of every guest.
check_nothing_is_left() {
	check "no RDMA object outlives the module" everywhere assert_unloads_cleanly
	if has_kmemleak; then check "kmemleak finds nothing" everywhere assert_no_leak; fi
}

assert_unloads_cleanly() {
	unload
	assert_no_rdma_resources
}
