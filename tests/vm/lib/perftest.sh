# shellcheck shell=bash
# One perftest in the background. Source it after lib.sh.

# start_perftest TOOL ARGUMENT...
start_perftest() {
	rm -f /tmp/perftest.status
	{
		status=0
		timeout 600 "$@" -F >/tmp/perftest.out 2>&1 &
		echo $! >/tmp/perftest.pid
		wait $! || status=$?
		echo "$status" >/tmp/perftest.status
	} </dev/null >/dev/null 2>&1 &
}

is_listening() {
	grep -q ":$(printf %04X 18515) [0:]* 0A " /proc/net/tcp || [[ $(rdma resource show cm_id) == *LISTEN* ]]
}

# serve_perftest TOOL ARGUMENT...
serve_perftest() {
	start_perftest "$@"
	eventually 60 is_listening
}

# assert_perftest_done [SIZE...]: it exited 0, and its table has a row of $ITERS for each size.
assert_perftest_done() {
	local size
	eventually 600 test -s /tmp/perftest.status
	OUTPUT=$(</tmp/perftest.out)
	assert_eq "$(</tmp/perftest.status)" 0 "the exit status of perftest, which said: $OUTPUT"
	for size; do
		assert_matches "$OUTPUT" $'\n'" *$size +$ITERS +[0-9]+\.[0-9]+"
	done
}

stop_perftest() {
	[[ -s /tmp/perftest.status || ! -s /tmp/perftest.pid ]] && return
	kill "$(</tmp/perftest.pid)" 2>/dev/null || true
	eventually 60 test -s /tmp/perftest.status
}
