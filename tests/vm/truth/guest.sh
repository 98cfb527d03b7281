#!/bin/bash
# The figures against ground truth that is not ours: netem's delays and drops, and the shell's clock.
# Stalls of the host only add time, so a case that one of them can spoil is tried again.
# lab: guests=2 cpus=1 kernels=stock rdmalat=no
. /repo/tests/vm/lib.sh
. /repo/tests/vm/lib/faults.sh

DELAY_MS=40

# netem SETTING...: for all that this guest sends.
netem() {
	tc qdisc replace dev eth0 root netem "$@"
}

follow_guest_1

after_case() {
	everywhere netem delay 0
}

# measure OPTION...
measure() {
	control server_ip=192.0.2.2 timeout=120 "$@"
	assert_result
}

# microseconds KEY: of $LINE, into $REPLY.
microseconds() {
	thousandths "$1"
	REPLY=$((REPLY / 1000))
}

# assert_near VALUE EXPECTED PERCENT WHAT
assert_near() {
	echo "$4: $1, expected $2"
	(($1 * 100 >= $2 * (100 - $3) && $1 * 100 <= $2 * (100 + $3))) || stalled "that is not within $3%"
}

# rises_by OP DELAYS
rises_by() {
	local before
	everywhere netem delay 0
	measure "op=$1" iters=21 warmup=1
	microseconds p50_us && before=$REPLY
	everywhere netem delay "${DELAY_MS}ms"
	measure "op=$1" iters=11 warmup=1
	microseconds p50_us
	assert_near $((REPLY - before)) $(($2 * DELAY_MS * 1000)) 15 "the median's rise in µs"
}

# With `reorder`, netem delays only the packets that it does not send at once.
rare_delays_show_in_the_tail() {
	local key
	netem delay 200ms reorder 99.5% seed 7
	measure op=read iters=3000
	for key in p999_us max_us; do
		microseconds "$key"
		((REPLY >= 200000)) || fail "$key misses the delay"
	done
	microseconds p50_us
	((REPLY < 20000)) || stalled "the median shows the delay"
}

dropped() {
	REPLY=$(tc -s -j qdisc show dev eth0 | jq '.[0].drops')
}

# A read's request is all that this guest sends, so each loss is one retry. rxe's timer for that runs
# freely, so the round takes anything up to half a second.
retransmits_explain_the_tail() {
	local before drops slow rounds
	start_run server_ip=192.0.2.2 op=read duration=3000 timeout=120 warmup=0
	await_line progress
	dropped && before=$REPLY
	netem loss 5% seed 7
	eventually 120 has_dropped $((before + 3))
	netem loss 0%
	dropped && drops=$((REPLY - before))
	await_line progress && await_line progress && nap 1.5
	echo stop >&"$RUN"
	await_line result
	field counters
	assert_matches "$REPLY" 'retry_err:([0-9]+)'
	assert_near "${BASH_REMATCH[1]}" "$drops" 0 "the retries"
	field slowest
	IFS=, read -r -a rounds <<<"$REPLY"
	slow=$(printf '%s\n' "${rounds[@]}" | awk -F '[:@]' '$2 > 100000' | wc -l)
	((slow >= 1 && slow <= drops)) || stalled "$slow rounds took over 100 ms, for $drops losses"
}

has_dropped() {
	dropped
	((REPLY >= $1))
}

a_lossy_run_finishes() {
	local before
	dropped && before=$REPLY
	netem loss 3% seed 7
	measure iters=100 warmup=0
	assert_fields samples=100
	has_dropped $((before + 1)) || fail "netem dropped nothing"
}

# adds_up OP SAMPLES_PER_ROUND_TRIP
adds_up() {
	local began wall samples
	began=${EPOCHREALTIME/./}
	start_run server_ip=192.0.2.2 timeout=120 "op=$1" duration=3 warmup=0
	await_line result
	wall=$((${EPOCHREALTIME/./} - began))
	field samples && samples=$REPLY
	thousandths mean_us
	REPLY=$((REPLY * samples * $2 / 1000))
	((REPLY <= wall)) || fail "the samples add up to $REPLY µs, but the run took only $wall"
	assert_near "$REPLY" "$wall" 10 "the sum of the samples in µs"
}

on 2 load role=server timeout=120
load
check "a delay each way raises a write's half round trip by it" patiently rises_by write 1
check "a delay each way raises a send's half round trip by it" patiently rises_by send 1
check "a delay each way raises a read's round trip by twice that" patiently rises_by read 2
check "one delayed packet in 200 shows in the tail and not in the median" patiently rare_delays_show_in_the_tail
check "a run with packet loss finishes" a_lossy_run_finishes
check "the retransmit count explains the tail" patiently retransmits_explain_the_tail
check "the samples of writes add up to the wall time" patiently adds_up write 2
check "the samples of reads add up to the wall time" patiently adds_up read 1
