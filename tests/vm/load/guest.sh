#!/bin/bash
# Loads on real providers, in the kernel and in user space. Guest 2 serves.
# lab: guests=2 cpus.2=1 kernels=stock-lts all=checked,kasan,stock-5.10
. /repo/tests/vm/lib.sh
. /repo/tests/vm/lib/json.sh

SERVER=192.0.2.2
USER_PORT=18516
# rxe fails if it has to send again with a registration behind (docs/safety.md).
declare -A REGISTERING_DEPTH=([rxe]=1 [siw]=2)
cd /tmp || exit

serve() {
	use_provider "$1"
	load role=server "dev=${1}0" timeout=120
	start_server user --user --dev "${1}0" --port $USER_PORT
}

has_ended() {
	! kill -0 "$1" 2>/dev/null
}

has_met_no_error() {
	read_log
	assert_contains "$LOG" "served "
	assert_lacks "$LOG$(<user.log)" error
}

stop_serving() {
	kill "$(<user.pid)"
	eventually 120 has_ended "$(<user.pid)"
	unload
	read_log
}

follow_guest_1

# measure OPTION...
measure() {
	control "server_ip=$SERVER" timeout=120 "$@"
	assert_result
}

requests_are_in_flight_together() {
	local op
	for op in write send read; do
		measure "op=$op" depth=4 qps=3 threads=2 iters=60 warmup=6
		assert_fields samples=60 measure=response depth=4 qps=3 threads=2
	done
}

atomics_and_datagrams() {
	measure op=fetch_add depth=4 qps=2 iters=40 warmup=0 "${ATOMICS_PLACE[@]}"
	assert_fields atomic_final=40
	measure op=send qp=ud qps=2 rate=200 arrivals=poisson iters=40
	assert_fields samples=40 lost=0 rate=200
}

storage_is_checked() {
	local port
	for port in 18515 $USER_PORT; do
		measure "port=$port" op=io_read size=20k verify=1 iters=5
		assert_fields verified=5 registration=fast cq=softirq
		measure "port=$port" op=io_write size=20k verify=1 iters=5 cq=workqueue
		assert_fields verified=5 registration=fast
		measure "port=$port" op=io_write size=4k verify=1 iters=5 poll=event
		assert_fields verified=5 registration=capsule
	done
}

# A key has 256 values, so these come round.
keys_are_used_again() {
	measure op=io_read size=512 "$DEEP" iters=600 warmup=0
	assert_fields samples=600 invalidation=remote
}

streams_arrive() {
	measure test=bw op=send size=4k depth=8 qps=4 threads=2 iters=100
	assert_fields received=100
	measure test=bw op=write size=4k depth=8 qps=2 bidir=1 iters=40
	measure test=bw op=read size=4k rate=100 iters=20
	assert_fields rate=100
}

# in_user_space FILTER FLAG...
in_user_space() {
	rdmalat run $SERVER --user --timeout 120 --json "${@:2}" >run.json
	assert_json run.json ".results | all($1)"
}

user_space_does_the_same() {
	in_user_space '.samples == 40 and .registration == "standing"' --op io_read --size 8k --depth 4 --qps 3 --threads 2 -n 40
	in_user_space '.verified == 6' --op io_write --size 100,20k --verify -n 6 --port $USER_PORT
	in_user_space '.samples == 20 and .rate == 100' --op write --qps 2 --rate 100 -n 20 --poll event --port $USER_PORT
}

a_loopback_has_both_ends() {
	control role=loopback server_ip=192.0.2.1 "dev=${1}0" op=io_write size=8k qps=3 threads=2 "$DEEP" iters=30 timeout=120
	assert_result samples=30
}

a_stopped_load_keeps_its_samples() {
	start_run "server_ip=$SERVER" timeout=120 op=io_read qps=4 threads=2 "$DEEP" duration=1000
	await_line progress && await_line progress && await_traffic
	echo stop >&"$RUN"
	finish_run
	assert_line result partial=1
	assert_error measure EINTR
}

# With two CPUs a packet can wait in the qdisc for longer than its queue pair lives, which that rxe does not survive.
[[ $KERNEL != stock-5.10 ]] || tc qdisc replace dev eth0 root noqueue
load
for provider in rxe siw; do
	[[ $provider == rxe ]] || has_siw || continue
	use_provider $provider
	DEEP=depth=${REGISTERING_DEPTH[$provider]}
	on 2 serve $provider
	check "$provider: requests are in flight on several QPs and threads" requests_are_in_flight_together
	[[ $provider == siw ]] || check "$provider: atomics and datagrams" atomics_and_datagrams
	check "$provider: storage requests move the right bytes" storage_is_checked
	check "$provider: keys are invalidated and used again" keys_are_used_again
	check "$provider: streams arrive" streams_arrive
	check "$provider: user space does the same" user_space_does_the_same
	check "$provider: a loopback has both ends" a_loopback_has_both_ends $provider
	check "$provider: the servers have met no error" on 2 has_met_no_error
	check "$provider: a stopped load keeps its samples" a_stopped_load_keeps_its_samples
	on 2 stop_serving
done
check_nothing_is_left
