#!/bin/bash
# siw answers a request before it watches the socket, and perftest sends at once and only once. On one
# CPU, perftest falls into that gap most of the time if the answer costs the server its turn.
# lab: cpus=1 kernels=checked all=lts,kasan rdmalat=no append=preempt=full append=kmemleak=off
. /repo/tests/vm/lib.sh
. /repo/tests/vm/lib/perftest.sh

ITERS=5

after_case() {
	stop_perftest
}

# schedule_server POLICY
schedule_server() {
	local task name
	for task in /proc/[0-9]*; do
		read -r name 2>/dev/null <"$task/comm" || continue
		[[ $name != rdmalat* ]] || chrt "--$1" --pid 0 "${task#/proc/}"
	done
}

# The server runs only while this sleeps, and siw gives it 10 s to answer.
has_accepted() {
	nap 1
	[[ -s /tmp/perftest.status || $(rdma resource show qp) == *"state RTS"* ]]
}

# serves_quick_clients OPTION PERFTEST-ARGUMENT...
serves_quick_clients() {
	start_run "$1" role=server protocol=perftest_cm op=read size=2 "iters=$ITERS" timeout=60
	await_line listening
	for _ in 1 2 3; do
		schedule_server idle
		start_perftest ib_read_lat -R -n "$ITERS" "${@:2}"
		eventually 120 has_accepted
		schedule_server other
		assert_perftest_done 2
		await_line served
	done
}

use_provider siw
load
check "a message that comes as siw accepts is read" serves_quick_clients server_ip=192.0.2.1 192.0.2.1
check "also over IPv6, on a listener for every address" serves_quick_clients dev=siw0 --ipv6-addr 2001:db8::1
