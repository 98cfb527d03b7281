#!/bin/bash
# A server keeps to its limits, tells a client why it is refused, and goes on serving.
# The guest has one CPU, which all ends of all runs must share.
# lab: cpus=1 kernels=checked all=lts,kasan rdmalat=no
. /repo/tests/vm/lib.sh
. /repo/tests/vm/lib/faults.sh

CLIENT=(role=client server_ip=192.0.2.1 timeout=300)
STRANGER=192.0.2.101

# serve OPTION...: until the case ends.
serve() {
	start_run role=server timeout=300 "dev=${provider}0" "$@"
	SERVER=$RUN
	await_line listening
}

# assert_refused ERRNO PART OPTION...: both ends report it.
assert_refused() {
	start_run "${CLIENT[@]}" "${@:3}"
	read_run
	assert_error connect "$1" "192.0.2.1 refused" "$2"
	await_line error "$SERVER"
	assert_fields stage=connect "errno=$1"
}

# connect_quietly COUNT OPTION...: clients that are connected, and say nothing until `let_them_finish`.
connect_quietly() {
	local count
	QUIET=()
	forget_log
	# The case's end closes its files, which waits for their runs.
	trap hold EXIT
	hold ib_map_mr_sg
	for ((count = 0; count < $1; count++)); do
		start_run "${CLIENT[@]}" iters=3 warmup=0 "${@:2}" >/dev/null
		QUIET+=("$RUN")
		await_logged '^notice held=|^error '
		assert_matches "$LINE" held=
		LOG=
	done
}

let_them_finish() {
	local run
	hold
	for run in "${QUIET[@]}"; do
		read_run "$run"
		assert_result samples=3
	done
}

allow_keeps_others_out() {
	serve allow=198.51.100.0/24,192.0.2.0/26
	assert_refused EACCES "server's allow" "src_ip=$STRANGER"
	assert_fields "peer=$STRANGER"
	assert_measures "${CLIENT[@]}" src_ip=192.0.2.1
}

many_are_served_at_once() {
	serve
	connect_quietly 32
	let_them_finish
}

one_client_too_many() {
	serve max_clients=2
	connect_quietly 2
	assert_refused EBUSY "limit of 2 clients"
	let_them_finish
	await_line served "$SERVER"
	assert_measures "${CLIENT[@]}"
}

too_much_memory() {
	serve max_memory=100k
	assert_refused ENOBUFS "limit of 102400 bytes" size=64k
	connect_quietly 1 size=32k
	assert_refused ENOBUFS "limit of 102400 bytes" size=32k
	let_them_finish
	await_line served "$SERVER"
	assert_measures "${CLIENT[@]}" size=32k
}

too_long_a_plan() {
	serve max_duration=100
	assert_refused ETIME "limit of 100 s" duration=60 size=2,4
}

# A run by rounds cannot say how long it will be. The server waits only a second to say why it ends it.
too_long_a_stay() {
	serve max_duration=2
	start_run "${CLIENT[@]}" iters=1000000000000 "$@"
	finish_run
	await_line error "$SERVER"
	assert_fields errno=ETIME
	[[ $LOG == *" errno=ETIME "*"limit of 2 s"* ]] || stalled "the client did not hear why"
}

# busy_ms PID: leaves the CPU time of that thread in $REPLY.
busy_ms() {
	local stat
	read -r -a stat <"/proc/$1/stat"
	REPLY=$((stat[14] * 10))
}

a_quiet_client_holds_no_cpu() {
	local thread before
	serve poll=spin
	connect_quietly 1
	thread=$(pgrep -x rdmalat-serve)
	busy_ms "$thread" && before=$REPLY
	nap 2
	busy_ms "$thread"
	echo "its thread ran for $((REPLY - before)) ms of 2000"
	((REPLY - before < 500)) || stalled "that is too much"
}

a_quiet_client_is_dropped() {
	serve timeout=2
	connect_quietly 1
	await_line error "$SERVER"
	assert_fields stage=handshake errno=ETIMEDOUT
	eventually 60 has_no_server_thread
}

has_no_server_thread() {
	! pgrep -x rdmalat-serve >/dev/null
}

# The throttle lets 32 lines through, then one a second.
a_peer_cannot_flood_the_log() {
	local began=$SECONDS knocks=0 flood
	serve allow=198.51.100.0/24
	forget_log
	until ((knocks >= 50 + SECONDS - began)); do
		((knocks < 500)) || fail "the guest is too slow to outrun the throttle"
		start_run "${CLIENT[@]}" >/dev/null
		read_run
		await_line error "$SERVER" >/dev/null
		knocks=$((knocks + 1))
	done
	LOG=
	take_log
	assert_between "$(grep -c ' peer=' <<<"$LOG")" 1 $((34 + SECONDS - began)) "the lines for $knocks refusals"
	# The next line that passes counts those held back. On a slow guest it has come already.
	flood=$LOG
	nap 1.1
	assert_refused EACCES allow
	LOG=$flood
	await_logged ' suppressed=[1-9]'
}

# Both ends spin on the one CPU, and this shell must still get to stop them.
spinning_leaves_room() {
	start_run role=loopback server_ip=192.0.2.1 "dev=${provider}0" poll=spin duration=3000 timeout=300
	await_line progress
	echo stop >&"$RUN"
	finish_run
	assert_error measure EINTR
}

ip address add "$STRANGER/24" dev eth0
load
for provider in rxe siw; do
	use_provider "$provider"
	check "$provider: allow keeps others out" allow_keeps_others_out
	check "$provider: 32 clients are served at once" many_are_served_at_once
	check "$provider: one client too many" one_client_too_many
	check "$provider: too much memory" too_much_memory
	check "$provider: too long a plan" too_long_a_plan
	check "$provider: too long a stay" patiently too_long_a_stay op=write
	check "$provider: a quiet client is dropped" a_quiet_client_is_dropped
done
check "too long a stay in a stream" patiently too_long_a_stay test=bw op=write depth=8
check "a quiet client holds no CPU" patiently a_quiet_client_holds_no_cpu
check "a peer cannot flood the log" a_peer_cannot_flood_the_log
check "spinning leaves room for others" spinning_leaves_room
check_nothing_is_left
