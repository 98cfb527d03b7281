#!/bin/bash
# Debian's unmodified perftest as the other end: it runs in guest 2, and the module in guest 1.
# lab: guests=2 cpus=1 kernels=checked all=stock,kasan rdmalat=no append=kmemleak=off
. /repo/tests/vm/lib.sh
. /repo/tests/vm/lib/perftest.sh

ITERS=20
PATIENT=timeout=120

follow_guest_1

after_case() {
	on 2 stop_perftest
}

# The module's options for each tool, and the tool's own arguments.
declare -A OPTIONS=(
	[write]="op=write size=2" [send]="op=send size=2" [read]="op=read size=2"
	[fetch_add]="op=fetch_add size=8" [cmp_swap]="op=cmp_swap size=8" [bw]="op=write test=bw size=512"
)
declare -A TOOL=(
	[write]=ib_write_lat [send]=ib_send_lat [read]=ib_read_lat
	[fetch_add]=ib_atomic_lat [cmp_swap]="ib_atomic_lat -A CMP_AND_SWAP" [bw]="ib_write_bw -s 512"
)

# settings PROTOCOL TEST: sets `tool`, `options` and `size`.
settings() {
	read -r -a tool <<<"${TOOL[$2]} -n $ITERS"
	[[ $1 == perftest ]] || tool+=(-R)
	read -r -a options <<<"protocol=$1 ${OPTIONS[$2]} iters=$ITERS $PATIENT"
	size=${OPTIONS[$2]##*=}
}

assert_most_rounds_are_samples() {
	field samples
	assert_between "$REPLY" $((ITERS - 2)) $((ITERS - 1)) "the number of samples"
}

# as_client PROTOCOL TEST
as_client() {
	settings "$@"
	on 2 serve_perftest "${tool[@]}"
	control server_ip=192.0.2.2 "${options[@]}"
	assert_result role=client "size=$size" "iters=$ITERS"
	[[ $2 == bw ]] || assert_most_rounds_are_samples
	case $2 in
	# The passive end of these prints no table.
	read | fetch_add | cmp_swap) on 2 assert_perftest_done ;;
	*) on 2 assert_perftest_done "$size" ;;
	esac
}

# as_server PROTOCOL TEST
as_server() {
	settings "$@"
	if [[ -d /sys/class/infiniband/siw0 ]]; then
		options+=(dev=siw0)
		# siw overlooks a first message that comes while it accepts, and perftest sends no second.
		on 2 tc qdisc replace dev eth0 root netem delay 150ms
		trap 'on 2 tc qdisc delete dev eth0 root' EXIT
	fi
	start_run server_ip=192.0.2.1 "${options[@]}"
	await_line listening
	on 2 start_perftest "${tool[@]}" 192.0.2.1
	on 2 assert_perftest_done "$size"
	if [[ $2 == write || $2 == send ]]; then
		await_line result
		assert_fields role=server "size=$size" "iters=$ITERS"
		assert_most_rounds_are_samples
	fi
	await_line served
	assert_fields peer=192.0.2.2 "size=$size" "iters=$ITERS"
}

# every_size ROLE TEST
every_size() {
	local ITERS=5
	settings perftest "$2"
	tool=("${tool[0]}" -a -n "$ITERS")
	if [[ $1 == client ]]; then
		on 2 serve_perftest "${tool[@]}"
		control server_ip=192.0.2.2 "${options[@]}" size=all
		lines_of result
		assert_eq "${#FOUND[@]}" 23 "the number of results in: $LOG"
		[[ $2 == write || $2 == send ]] || {
			on 2 assert_perftest_done
			return
		}
	else
		start_run server_ip=192.0.2.1 "${options[@]}" size=all
		await_line listening
		on 2 start_perftest "${tool[@]}" 192.0.2.1
	fi
	on 2 eval "ITERS=$ITERS assert_perftest_done 2 4096 8388608"
}

a_mismatch_is_named() {
	on 2 serve_perftest ib_write_lat -s 64
	control server_ip=192.0.2.2 protocol=perftest timeout=5
	assert_error measure ETIMEDOUT "-s and -n" size=2 iters=1000
}

overrides_are_used() {
	on 2 serve_perftest ib_write_lat -n "$ITERS" -s 2048 -x 1
	control server_ip=192.0.2.2 protocol=perftest "iters=$ITERS" size=2048 gid_index=1 mtu=512 "$PATIENT"
	assert_result mtu=512
	on 2 assert_perftest_done 2048
	assert_matches "$(on 2 cat /tmp/perftest.out)" 'Mtu +: 512'
}

# in_both_roles PROVIDER PROTOCOL TEST...
in_both_roles() {
	local test role
	for test in "${@:3}"; do
		for role in client server; do
			check "$1 $2 $test as $role" "as_$role" "$2" "$test"
		done
	done
}

load
in_both_roles rxe perftest write send read fetch_add bw
in_both_roles rxe perftest_cm write
check "gid_index and mtu override" overrides_are_used
if ((ALL)); then
	check "a size that differs is named" a_mismatch_is_named
	in_both_roles rxe perftest cmp_swap
	in_both_roles rxe perftest_cm send read fetch_add bw
fi
# A kernel with checks takes many minutes over sizes up to 8M.
if ((ALL)) && [[ $KERNEL == stock ]]; then
	for test in write send read bw; do
		check "-a $test as client" every_size client "$test"
		check "-a $test as server" every_size server "$test"
	done
fi
if has_siw; then
	everywhere use_provider siw
	in_both_roles siw perftest_cm write
	((!ALL)) || in_both_roles siw perftest_cm send read bw
fi
check "no RDMA object outlives the module" assert_unloads_cleanly
