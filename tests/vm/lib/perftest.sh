# shellcheck shell=bash
# One perftest in the background, and the drop-in against it. Source it after lib.sh.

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

# On a busy host perftest can fail to measure its clock's rate. It says so, and its times are then no numbers.
perftest_output() {
	sed -E '/^Correlation coefficient/,$ s/-?\b(inf|nan)\b/0.00/g' /tmp/perftest.out
}

# assert_perftest_done [SIZE...]: it exited 0, and its table has a row of $ITERS for each size.
assert_perftest_done() {
	local size
	eventually 600 test -s /tmp/perftest.status
	OUTPUT=$(perftest_output)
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

# The rest sets the drop-in, in guest 1, against the tools of $REAL in guest 2.
REAL=/usr/bin
DROP_IN=/tmp/drop-in

make_links() {
	local tool
	mkdir -p "$DROP_IN"
	for tool in ib_{write,send,read,atomic}_{lat,bw}; do
		ln -sf "$(command -v rdmalat)" "$DROP_IN/$tool"
	done
}

# columns TEXT LIST: those columns of each row of a table, such as `1,2`.
columns() {
	awk '/^ *[0-9]+[ \t]+[0-9]+[ \t]+[0-9]+\.[0-9]+/ { $1 = $1; print }' <<<"$1" | cut -d ' ' -f "$2"
}

# meet ENGINE ROLE TOOL ARGUMENT...: gives both ends the same command, and leaves their output in $OURS and $THEIRS.
meet() {
	local role=$2 tool=$3 status=0
	export RDMALAT_ENGINE=$1 RDMALAT_OPTIONS=timeout=120
	shift 3
	: >/tmp/ours.out
	if [[ $role == client ]]; then
		on 2 serve_perftest "$REAL/$tool" "$@"
		"$DROP_IN/$tool" "$@" 192.0.2.2 >/tmp/ours.out 2>&1 || status=$?
	else
		"$DROP_IN/$tool" "$@" >/tmp/ours.out 2>&1 &
		trap 'kill $! 2>/dev/null || true' EXIT
		eventually 120 grep -q -e 'Waiting for client' -e rdmalat: /tmp/ours.out
		on 2 start_perftest "$REAL/$tool" "$@" 192.0.2.1
		wait $! || status=$?
	fi
	OURS=$(</tmp/ours.out)
	echo "$OURS"
	assert_eq "$status" 0 "the exit status of the drop-in, whose peer said: $(on 2 cat /tmp/perftest.out)"
	on 2 assert_perftest_done
	THEIRS=$(on 2 perftest_output)
	echo "$THEIRS"
}

# agree ENGINE ROLE TOOL ARGUMENT...: they meet, and their tables fit each other.
agree() {
	local place='user space' client server figures=1,2 command=" ${*:3} "
	[[ $1 == user ]] || place='the kernel'
	meet "$@"
	assert_matches "$OURS" "Measured by +: rdmalat [0-9.]+, in $place"
	client=$OURS server=$THEIRS
	[[ $2 == client ]] || client=$THEIRS server=$OURS
	assert_matches "$(columns "$client" 1,2)" '^[0-9]+ [1-9]'
	if [[ $command == *@(ib_read_lat|ib_atomic_lat)* ]]; then
		assert_lacks "$server" '#bytes'
		return
	fi
	# By time, each end that sees the test counts for itself.
	[[ $command != *' -D '* || $command != *@(_lat|ib_send_bw|_with_imm| -b )* ]] || figures=1
	assert_eq "$(columns "$OURS" "$figures")" "$(columns "$THEIRS" "$figures")" "the sizes and counts"
	assert_matches "$(columns "$server" 1,2)" '^[0-9]+ [1-9]'
	# A bandwidth that one end has told the other is the same at both, but for rounding.
	if [[ $command == *_bw* && ($command != *@(ib_send_bw|_with_imm)* || ($command == *' -b '* && $command != *' -D '*)) ]]; then
		paste <(columns "$OURS" 4) <(columns "$THEIRS" 4) |
			awk '{ gap = $1 - $2; if (gap < 0) gap = -gap; if (gap > 0.02 * $2 + (length($2) > 6 ? 0 : 0.011)) exit 1 }' ||
			fail "the two ends show different bandwidths"
	fi
}

# each_way COMMAND...: each command in both roles, from one engine each; with --all, from both.
each_way() {
	local command words way ways=("user client" "kernel server")
	((!ALL)) || ways+=("kernel client" "user server")
	# Its checks watch only the kernel.
	[[ $KERNEL != checked ]] || ways=("kernel server" "kernel client")
	for command; do
		read -r -a words <<<"$command"
		for way in "${ways[@]}"; do
			check "$command: $way" agree "${way% *}" "${way#* }" "${words[@]}"
		done
	done
}
