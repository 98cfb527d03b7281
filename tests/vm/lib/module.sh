# shellcheck shell=bash
# Loading the module and reading its lines.
#
# `load`, `control` and `read_log` leave the module's lines, without their prefix, in $LOG.

# read_log: takes the lines that the kernel logged since the last call.
read_log() {
	local line
	LOG=
	dmesg --read-clear --notime >/tmp/kernel.log
	while IFS= read -r line; do
		echo "$line"
		[[ $line != "ib_rdma_lat: "* ]] || LOG+=${line#ib_rdma_lat: }$'\n'
	done </tmp/kernel.log
}

# try_load OPTION...: insmod, with its exit status in $STATUS and its message in $OUTPUT.
try_load() {
	echo "insmod $*"
	capture insmod "$KO" "$@"
	read_log
}

# load OPTION...: insmod, which must succeed.
load() {
	try_load "$@"
	assert_status 0
}

is_loaded() {
	[[ -d /sys/module/ib_rdma_lat ]]
}

# unload: rmmod, if the module is loaded.
unload() {
	! is_loaded || rmmod ib_rdma_lat
}

# start_run OPTION...: starts a run through the control device and leaves its descriptor in $RUN.
start_run() {
	echo "run $*"
	exec {RUN}<>/dev/ib_rdma_lat
	echo "$*" >&"$RUN"
}

# await_line KIND [DESCRIPTOR]: reads a run's lines up to the first of that kind, left in $LINE.
await_line() {
	while IFS= read -r -u "${2:-$RUN}" LINE; do
		[[ $LINE == progress* || $LINE == histogram* ]] || echo "$LINE"
		[[ $LINE != "$1 "* ]] || return 0
	done
	fail "the run ended without a $1 line"
}

# finish_run [DESCRIPTOR]: reads a run to its end, and closes it.
finish_run() {
	local run=${1:-$RUN} file=/tmp/run.$BASHPID line
	LOG=
	# The shell reads a device byte by byte, which is slow for a histogram.
	grep -v -e '^progress ' -e '^histogram ' <&"$run" >"$file" || true
	exec {run}>&-
	while IFS= read -r line; do
		echo "$line"
		LOG+=$line$'\n'
	done <"$file"
}

# control OPTION...: one whole run through the control device.
control() {
	start_run "$@"
	finish_run
}

# lines_of KIND: leaves the lines of that kind from $LOG in the array FOUND.
lines_of() {
	local line
	FOUND=()
	while IFS= read -r line; do
		[[ $line != "$1 "* ]] || FOUND+=("$line")
	done <<<"$LOG"
}

# field KEY [LINE]: leaves a key's value in $REPLY. The line defaults to $LINE.
field() {
	local line=${2:-$LINE}
	[[ $line =~ \ $1=\"([^\"]*)\" || $line =~ \ $1=([^ ]*) ]] || fail "no $1= in: $line"
	REPLY=${BASH_REMATCH[1]}
}

# thousandths KEY [LINE]: a value with three decimals, times 1000: nanoseconds for a key in microseconds.
thousandths() {
	field "$@"
	[[ $REPLY =~ ^[0-9]+\.[0-9]{3}$ ]] || fail "$1=$REPLY does not have three decimals"
	REPLY=$((10#${REPLY/./}))
}

# assert_fields KEY=VALUE...: of $LINE.
assert_fields() {
	local pair
	for pair; do
		field "${pair%%=*}"
		assert_eq "$REPLY" "${pair#*=}" "${pair%%=*}"
	done
}

# assert_line KIND KEY=VALUE...: $LOG has exactly one line of that kind, left in $LINE, with these values.
assert_line() {
	lines_of "$1"
	assert_eq "${#FOUND[@]}" 1 "the number of $1 lines"
	LINE=${FOUND[0]}
	assert_fields "${@:2}"
}

# assert_result KEY=VALUE...: one result with these values and consistent figures, and no error.
assert_result() {
	lines_of error
	assert_eq "${FOUND[*]}" "" "the error line"
	assert_line result "$@"
	assert_figures
}

# assert_figures: those of $LINE are positive and in order.
assert_figures() {
	local key floor=1 min
	if [[ $LINE == *" test=bw "* ]]; then
		field msg_s
		assert_matches "$REPLY" '[1-9]'
		return
	fi
	for key in min_us p50_us p99_us p999_us max_us; do
		thousandths "$key"
		((REPLY >= floor)) || fail "$key is out of order in: $LINE"
		floor=$REPLY
		min=${min:-$REPLY}
	done
	thousandths mean_us
	assert_between "$REPLY" "$min" "$floor" "the mean in ns"
}

# assert_error STAGE ERRNO [PART...]: one error line, whose message has these parts.
assert_error() {
	assert_line error "stage=$1" "errno=$2"
	field msg
	assert_contains "$REPLY" "${@:3}"
}
