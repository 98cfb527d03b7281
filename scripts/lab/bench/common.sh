# shellcheck shell=bash disable=SC2034
# What the benchmark's scripts share.

# figure NAME UNIT OURS THEIRS TARGET: one round's pair, for xtask/src/bench/table.rs.
figure() {
	local IFS='|'
	echo "figure|$*"
}

# timed COMMAND...: leaves its wall time in $WALL, in milliseconds.
timed() {
	local began=${EPOCHREALTIME/./} took
	"$@"
	took=$((${EPOCHREALTIME/./} - began))
	printf -v WALL %d.%03d $((took / 1000)) $((took % 1000))
}

# each_round COMMAND...: with the round's number in $ROUND.
each_round() {
	for ((ROUND = 1; ROUND <= ROUNDS; ROUND++)); do
		echo "round $ROUND of $ROUNDS" >&2
		"$@"
	done
}

# in_turn COMMAND...: runs each, a single word; in every other round from the last to the first.
in_turn() {
	local index
	for ((index = 1; index <= $#; index++)); do
		"${@:ROUND % 2 ? index : $# + 1 - index:1}"
	done
}
