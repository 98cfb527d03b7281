#!/bin/bash
# The same tests in user space, in every mix with the kernel, and against perftest. Guest 2 serves.
# lab: guests=2 cpus=1 kernels=checked append=kmemleak=off
. /repo/tests/vm/lib.sh
. /repo/tests/vm/lib/json.sh
. /repo/tests/vm/lib/perftest.sh

KERNEL_PORT=18515 USER_PORT=18516 ITERS=10
AS_NOBODY=(setpriv --reuid 65534 --regid 65534 --clear-groups)
cd /tmp || exit

start_servers() {
	use_provider "$1"
	chmod 666 /dev/infiniband/*
	((GUEST == 2)) || return 0
	load role=server timeout=120 "dev=${1}0"
	"${AS_NOBODY[@]}" rdmalat serve --user --json --dev "${1}0" --port "$USER_PORT" --timeout 120 >server.log 2>&1 </dev/null &
	echo $! >server.pid
	eventually 120 grep -q . server.log
	assert_json server.log '.event == "listening"'
}

siw_needs_its_name() {
	use_provider siw
	capture rdmalat serve --user
	assert_fails test "$STATUS" = 0
	assert_contains "$OUTPUT" siw "port scan" dev
}

stop_servers() {
	kill "$(<server.pid)"
	eventually 60 test ! -d "/proc/$(<server.pid)"
	unload
	capture cat server.log
	assert_lacks "$OUTPUT" '"error"'
	assert_contains "$OUTPUT" '"event":"served"'
}

follow_guest_1

# from_user PORT FILTER FLAG...: a run without root, of whose one result the jq filter holds.
from_user() {
	"${AS_NOBODY[@]}" rdmalat run "${SERVER:-192.0.2.2}" --user --json --timeout 120 -n 10 --port "$1" "${@:3}" >run.json ||
		fail "$(<run.json)"
	assert_json run.json ".results | length == 1 and (.[0] | .engine == \"user\" and $2)"
}

# from_kernel OPTION...: to the server in user space.
from_kernel() {
	control server_ip=192.0.2.2 "port=$USER_PORT" iters=10 timeout=120 "$@"
}

# in_every_mix OP SIZE
in_every_mix() {
	from_kernel "op=$1" "size=$2" verify=1
	assert_result samples=10 verified=10
	from_user "$KERNEL_PORT" '.verified == 10' --op "$1" --size "$2" --verify
	from_user "$USER_PORT" '.verified == 10' --op "$1" --size "$2" --verify
}

the_main_job() {
	from_kernel
	assert_result op=write samples=10
	from_user "$KERNEL_PORT" '.samples == 10 and .p50_us > 0'
	SERVER=2001:db8::2 from_user "$USER_PORT" '.samples == 10 and .peer == "2001:db8::2"'
}

datagrams() {
	from_kernel op=send qp=ud verify=1 size=1000
	assert_result verified=10
	from_user "$KERNEL_PORT" '.qp == "ud" and .verified == 10' --op send --qp ud --verify
}

streams_and_events() {
	from_user "$KERNEL_PORT" '.received == 10 and .gbit_s >= 0' --test bw --op send --size 4k --depth 4
	from_user "$USER_PORT" '.poll == "event" and .samples == 10' --op send --poll event
}

loopback() {
	rdmalat run --user --json --timeout 120 -n 10 >run.json
	assert_json run.json '.results[0] | .role == "loopback" and .engine == "user" and .samples == 10'
}

# against_perftest PROTOCOL OP TOOL...: a client without root, of an unmodified perftest.
against_perftest() {
	trap 'on 2 stop_perftest' EXIT
	on 2 serve_perftest "${@:3}" -n "$ITERS"
	from_user 18515 '.samples >= 8 and .p50_us > 0' --protocol "$1" --op "$2"
	on 2 assert_perftest_done
}

# for_perftest PROTOCOL OP TOOL...: its server.
for_perftest() {
	: >perftest.log
	"${AS_NOBODY[@]}" rdmalat serve --user --json --timeout 120 -n "$ITERS" --protocol "$1" --op "$2" >perftest.log 2>&1 &
	trap 'kill $!; wait; on 2 stop_perftest' EXIT
	eventually 120 grep -q listening perftest.log
	on 2 start_perftest "${@:3}" -n "$ITERS" 192.0.2.1
	on 2 assert_perftest_done 2
	eventually 120 grep -q -e '"served"' -e '"error"' perftest.log
	assert_lacks "$(<perftest.log)" '"error"'
}

perftest_needs_no_rdma_cm() {
	chmod 600 /dev/infiniband/rdma_cm
	capture "${AS_NOBODY[@]}" rdmalat run 192.0.2.2 --user
	assert_contains "$OUTPUT" /dev/infiniband/rdma_cm
	against_perftest perftest read ib_read_lat
}

a_low_memlock_limit_is_named() {
	capture prlimit --memlock=262144 "${AS_NOBODY[@]}" rdmalat run 192.0.2.2 --user --size 4M
	assert_status 1
	assert_contains "$OUTPUT" "256 KiB (RLIMIT_MEMLOCK)" "ulimit -l"
}

no_fault_in_our_own_symbols() {
	capture rdmalat doctor "$(command -v rdmalat)"
	assert_status 0
}

without_the_libraries() {
	rm /usr/lib/x86_64-linux-gnu/lib{ibverbs,rdmacm}.so*
	capture rdmalat doctor "$KO"
	assert_status 0
	capture rdmalat run 192.0.2.2 --user
	assert_status 1
	assert_contains "$OUTPUT" libibverbs1 librdmacm1
}

load
check "rxe: a server starts without root" everywhere start_servers rxe
check "rxe: the main job in every mix" the_main_job
check "rxe: checked writes in every mix" in_every_mix write 5000
check "rxe: checked reads in every mix" in_every_mix read 5000
check "rxe: checked atomics in every mix" in_every_mix fetch_add 8
if ((ALL)); then
	check "rxe: checked sends in every mix" in_every_mix send 5000
	check "rxe: checked writes with immediate data in every mix" in_every_mix write_imm 5000
	check "rxe: checked swaps in every mix" in_every_mix cmp_swap 8
fi
check "rxe: datagrams both ways" datagrams
check "rxe: streams and events" streams_and_events
check "rxe: loopback" loopback
check "a low limit of locked memory is named" a_low_memlock_limit_is_named
check "rxe: the server saw no error" on 2 stop_servers
everywhere chmod 666 /dev/infiniband/rdma_cm /dev/infiniband/uverbs0
check "perftest: as client of ib_write_lat" against_perftest perftest write ib_write_lat
check "perftest: as server of ib_write_lat" for_perftest perftest write ib_write_lat
check "perftest: as client of ib_write_lat -R" against_perftest perftest_cm write ib_write_lat -R
check "perftest: as server of ib_write_lat -R" for_perftest perftest_cm write ib_write_lat -R
if ((ALL)); then
	check "perftest: as client of ib_send_lat" against_perftest perftest send ib_send_lat
	check "perftest: as server of ib_read_lat" for_perftest perftest read ib_read_lat
fi
check "perftest: as client of ib_read_lat, without rdma_cm" perftest_needs_no_rdma_cm
if has_siw; then
	check "siw: a server needs --dev" siw_needs_its_name
	check "siw: a server starts without root" everywhere start_servers siw
	check "siw: the main job in every mix" the_main_job
	check "siw: checked reads in every mix" in_every_mix read 5000
	((!ALL)) || check "siw: checked sends in every mix" in_every_mix send 5000
	check "siw: the server saw no error" on 2 stop_servers
fi
check "doctor finds no fault in our own symbol versions" no_fault_in_our_own_symbols
check "rdmalat works without the libraries, and says what --user lacks" without_the_libraries
