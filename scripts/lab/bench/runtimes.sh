#!/bin/bash
# The module on its own runtime ($OWN_KO) beside the same source on the kernel's ($KO), in loopback.
# One CPU does all the work, so a round's time is the code that it runs and no wait.
. /repo/tests/vm/lib.sh
. /repo/scripts/lab/bench/common.sh
set -e

TESTS=("write|op=write" "send|op=send" "read|op=read" "registration|op=reg")
declare -A P50

# measure RUNTIME FILE
measure() {
	KO=$2 load role=loopback server_ip=192.0.2.1 "$OPERATION" iters=3000 warmup=1000 timeout=60 >/dev/null
	unload
	assert_result
	field p50_us && P50[$1]=$REPLY
}

own() { measure own /tmp/own.ko; }
kernel() { measure kernel /tmp/kernel.ko; }

round() {
	local test name
	for test in "${TESTS[@]}"; do
		IFS='|' read -r name OPERATION <<<"$test"
		[[ $name == *"$CASE_FILTER"* ]] || continue
		in_turn own kernel
		figure "$name, median" µs "${P50[own]}" "${P50[kernel]}" 0.95..1.05
	done
}

cp "$OWN_KO" /tmp/own.ko
cp "$KO" /tmp/kernel.ko
assert_eq "$(modinfo -F rust_runtime /tmp/{own,kernel}.ko | xargs)" "own kernel" "the pair of runtimes"
each_round round
