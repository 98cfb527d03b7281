# shellcheck shell=bash
# For scenarios that provoke faults. Source it after lib.sh.

# Picks the share of the cases that runs by default. Any other number picks another.
SEED=8
KNOBS=/sys/module/ib_rdma_lat/parameters

# Every fault takes some 25 minutes on `checked`, and longer under KASAN. So other kernels get the share.
tries_every_fault() {
	[[ $ALL:$KERNEL == 1:checked || -n ${CASE_FILTER:-} ]]
}

# pick TEXT COUNT: leaves in $REPLY a number below COUNT that depends only on TEXT and the seed.
pick() {
	local index hash=$SEED
	for ((index = 0; index < ${#1}; index++)); do
		printf -v REPLY %d "'${1:index:1}"
		hash=$(((hash + REPLY) * 48271 % 2147483647))
	done
	REPLY=$((hash % $2))
}

# hold [CALL]: makes the module wait before every call of that name, and before no other.
hold() {
	echo "${1:-}" >"$KNOBS/hold_call"
}

exec {KMSG}</dev/kmsg

# next_logged: leaves the kernel's next line in $LINE if it is the module's, and adds it to $LOG.
# Fails if there is none yet. A `read` with a time limit would lose a line that came just then.
next_logged() {
	read -r -t 0 -u "$KMSG" || return
	IFS= read -r -u "$KMSG" LINE || LINE=
	# A device's record has more lines, which bash would hand to the next `read` from any file.
	while read -r _; do :; done </dev/null
	if [[ $LINE == *";ib_rdma_lat: "* ]]; then
		LINE=${LINE#*;ib_rdma_lat: }
		LOG+=$LINE$'\n'
	else
		LINE=
	fi
}

# take_log: adds to $LOG what has been logged by now.
take_log() {
	while next_logged; do :; done
}

forget_log() {
	take_log
	LOG=
}

# await_logged REGEX: until a line of $LOG matches, and leaves that in $LINE.
await_logged() {
	local deadline=$((SECONDS + 120))
	while IFS= read -r LINE; do
		[[ ! $LINE =~ $1 ]] || return 0
	done <<<"$LOG"
	while ((SECONDS < deadline)); do
		while next_logged; do
			[[ ! $LINE =~ $1 ]] || return 0
		done
		nap 0.05
	done
	fail "nothing matches /$1/ in: $LOG$(thread_stacks)"
}

# thread_stacks: prints where each of the module's threads is.
thread_stacks() {
	local task
	for task in /proc/[0-9]*; do
		[[ $(<"$task/comm") != rdmalat* ]] || cat "$task/comm" "$task/stack"
	done 2>/dev/null
}

# read_run [DESCRIPTOR]: like finish_run, for a short run, and without starting a process.
read_run() {
	local run=${1:-$RUN} line
	LOG=
	while IFS= read -r -u "$run" line; do
		[[ $line == progress* || $line == histogram* ]] || LOG+=$line$'\n'
	done
	exec {run}>&-
}

# assert_measures OPTION...: a short run succeeds.
assert_measures() {
	start_run iters=3 warmup=0 timeout=120 "$@" >/dev/null
	read_run
	[[ $LOG == "result "*" samples=3 "* ]] || fail "the run gave: $LOG"
}
