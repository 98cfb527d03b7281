#!/bin/bash
# By how much the median rises when netem delays each direction.
. /repo/tests/vm/lib.sh
. /repo/scripts/lab/bench/common.sh

delay() {
	tc qdisc replace dev eth0 root netem delay "${1}ms"
}

follow_guest_1
set -e

declare -A BEFORE

# median OP ITERS: in nanoseconds, into $REPLY.
median() {
	control server_ip=192.0.2.2 "op=$1" "iters=$2" warmup=1 >/dev/null
	assert_result
	thousandths p50_us
}

round() {
	local ms op crossings
	everywhere delay 0
	for op in write send read; do
		median "$op" 101
		BEFORE[$op]=$REPLY
	done
	for ms in 20 50; do
		everywhere delay "$ms"
		for op in write send read; do
			[[ $op == read ]] && crossings=2 || crossings=1
			median "$op" 7
			figure "$op, $ms ms each way" ms "$((REPLY - BEFORE[$op]))e-6" $((ms * crossings)) 0.95..1.05
		done
	done
}

on 2 load role=server >/dev/null
load >/dev/null
each_round round
