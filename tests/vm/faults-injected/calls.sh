# shellcheck shell=bash disable=SC2034 # sweep.sh reads these variables.
# Failing the module's calls, with its parameter fail_nth.

arm_call() {
	echo "$1" >"$KNOBS/fail_nth"
}

disarm_call() {
	local left LINE
	read -r left <"$KNOBS/fail_nth"
	arm_call 0
	take_log
	[[ $LOG != *injected=* ]] || echo "$LOG" >>/tmp/injected
	LOG=
	((left == 0))
}

# assert_injected FILE CALL...
assert_injected() {
	local call
	for call in "${@:2}"; do
		grep -q -x "notice injected=$call" "$1" || fail "$call never failed"
	done
}

# calls_fail STRIDE OPTION...: a whole sweep must get to each call in $EXPECTED.
calls_fail() {
	: >/tmp/injected
	choose_turns "$1"
	sweep arm_call disarm_call "${@:2}"
	((HARMED > 0)) || fail "no run failed"
	cat /tmp/injected >>/tmp/ever-injected
	((STEP != 1)) || assert_injected /tmp/injected "${EXPECTED[@]}"
}

connected_calls_fail() {
	EXPECTED=(ib_alloc_{cq,mr,pd} ib_{dma_map_page,map_mr_sg,modify_qp,post_recv,post_send,query_port} kthread_create
		set_cpus_allowed_ptr rdma_{accept,bind_addr,connect,create_id,create_qp,listen,resolve_addr,resolve_route})
	calls_fail 23 op=write
}

datagram_calls_fail() {
	EXPECTED=(ib_create_qp rdma_create_ah rdma_init_qp_attr)
	calls_fail 23 op=send qp=ud
}

loopback_calls_fail() {
	use_loopback
	EXPECTED=(rdma_{restrict_node_type,accept})
	calls_fail 47 "${TEST[@]}"
}

refusal_calls_fail() {
	SERVES+=(allow=198.51.100.0/24) UNHARMED='^error stage=connect errno=EACCES ' EXPECTED=(rdma_reject)
	calls_fail 11
}

# perftest_calls_fail PROTOCOL CALL...
perftest_calls_fail() {
	use_perftest "$1"
	EXPECTED=("${@:2}")
	calls_fail 29 "${TEST[@]}"
}

loading_calls_fail() {
	local turn left=0
	for ((turn = 1; left == 0; turn++)); do
		unload
		forget_log
		capture insmod "$KO" "fail_nth=$turn" role=server
		take_log
		echo "$LOG" >>/tmp/ever-injected
		if ((STATUS == 0)); then
			read -r left <"$KNOBS/fail_nth"
			arm_call 0
			assert_measures "${CLIENT[@]}"
		else
			assert_line error errno=EIO
			assert_fails is_loaded
		fi
	done
	assert_injected /tmp/ever-injected ib_register_client misc_register
}

# The source names each call that can be made to fail, so a new one cannot go untested.
every_call_has_failed() {
	local calls
	mapfile -t calls < <(grep -r -h -o -P '\b(attempt|attempt_pointer|may_fail)\("\K\w+' /repo/src | sort -u)
	assert_contains "${calls[*]}" ib_post_send
	assert_injected /tmp/ever-injected "${calls[@]}"
}
