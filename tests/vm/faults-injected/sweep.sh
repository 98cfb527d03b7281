# shellcheck shell=bash
# Repeats a run, with a later step failing each time.

# A case may change these: the options of the server, if there is one, and of the client, and the
# client's line when nothing fails.
SERVES=(role=server server_ip=192.0.2.1 timeout=30)
CLIENT=(role=client server_ip=192.0.2.1)
UNHARMED='^result '

# use_loopback and use_perftest PROTOCOL set the ends, and leave the client's other options in $TEST.
use_loopback() {
	SERVES=() CLIENT=(role=loopback server_ip=192.0.2.1) TEST=(op=read "dev=${PROVIDER}0")
}

# The module is at both ends.
use_perftest() {
	TEST=("protocol=$1" op=write iters=5)
	SERVES+=("${TEST[@]}" timeout=5)
}

# choose_turns STRIDE: sets the first turn and the step to the next.
choose_turns() {
	FIRST=1 STEP=1
	if tries_every_fault; then return; fi
	pick "$PROVIDER $1" "$1"
	FIRST=$((REPLY + 1)) STEP=$1
}

# begin OPTION...: like start_run, where opening and writing may fail too.
begin() {
	RUN=
	{ exec {RUN}<>/dev/ib_rdma_lat && echo "$*" >&"$RUN"; } 2>>/tmp/complaints
}

# read_until KIND...: reads a run until a line of one of these kinds, left in $LINE, or its end.
read_until() {
	# A read that fails with an error leaves its variable as it was.
	while LINE='' && IFS= read -r -t 120 -u "$RUN" LINE 2>>/tmp/complaints || { (($? < 128)) || fail "the run hangs" && false; }; do
		[[ " $* " != *" ${LINE%% *} "* || $LINE == *" partial=1" ]] || return 0
	done
	assert_eq "$LINE" "" "the unfinished last line"
}

close() {
	local run=$1
	[[ -z $run ]] || exec {run}>&-
}

# try_a_client OPTION...
try_a_client() {
	LINE=
	begin "${CLIENT[@]}" iters=2 warmup=0 timeout=30 "$@" || return 0
	read_until result error
	# Let it end by itself, so that its teardown has its turns too.
	while read -r -t 120 -u "$RUN" _ 2>/dev/null; do :; done
}

# A new server and its first client, either of which may fail, but must then say why.
# Leaves the server's descriptor in $SERVER, if it listens.
try_a_run() {
	: >/tmp/complaints
	SERVER='' LINE=''
	if ((${#SERVES[@]} == 0)); then
		try_a_client "$@"
	elif begin "${SERVES[@]}" "dev=${PROVIDER}0"; then
		read_until listening error
		if [[ $LINE == listening* ]]; then
			SERVER=$RUN
			try_a_client "$@"
		fi
	fi
	close "$RUN"
	if [[ $LINE == @(result|error)\ * ]]; then
		assert_matches "$LINE" '^result |^error stage=[a-z]+ errno=E[A-Z]+ '
	else
		assert_contains "$(</tmp/complaints)" "Cannot allocate memory"
	fi
}

# sweep ARM DISARM OPTION...: `ARM N` makes the nth turn from now fail; DISARM fails if that has not come.
# Counts in $HARMED the runs that failed.
sweep() {
	local arm=$1 disarm=$2 turn struck=0
	HARMED=0
	shift 2
	for ((turn = FIRST; ; turn += STEP)); do
		"$arm" "$turn"
		try_a_run "$@"
		"$disarm" || break
		struck=$((struck + 1))
		if [[ ! $LINE =~ $UNHARMED ]]; then
			HARMED=$((HARMED + 1))
			echo "turn $turn: ${LINE:-$(</tmp/complaints)}"
		fi
		if [[ -n $SERVER ]]; then
			try_a_client "$@"
			close "$RUN"
			assert_matches "$LINE" "$UNHARMED"
		fi
		close "$SERVER"
	done
	close "$SERVER"
	assert_matches "$LINE" "$UNHARMED"
	echo "$struck turns failed, and $HARMED runs with them"
	assert_no_rdma_resources
}
