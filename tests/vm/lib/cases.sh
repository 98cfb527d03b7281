# shellcheck shell=bash
# Named cases and assertions.

# check NAME COMMAND...: runs one counted case in a subshell, where any failing command fails it.
# Afterwards it calls `after_case`, if the scenario defines that.
check() {
	local name=$1 status
	shift
	[[ $name == *"${CASE_FILTER:-}"* ]] || return 0
	tell_host begin "$name"
	(
		set -eE
		trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: status $? from: $BASH_COMMAND" >&2' ERR
		"$@"
	)
	status=$?
	if declare -F after_case >/dev/null; then after_case || status=1; fi
	case $status in
	0) tell_host pass "$name" ;;
	77) tell_host skip "$name" ;;
	*) tell_host fail "$name" ;;
	esac
}

# skip NAME REASON: counts a case that cannot run here.
skip() {
	tell_host skip "$1 ($2)"
}

# cannot_run REASON: ends a case whose situation did not come about, and counts it as skipped.
cannot_run() {
	echo "$*"
	exit 77
}

# fail MESSAGE: ends the case.
fail() {
	echo "failed: $*" >&2
	exit 1
}

# capture COMMAND...: leaves the output of both streams in $OUTPUT and the exit status in $STATUS.
capture() {
	local file=/tmp/capture.$BASHPID
	STATUS=0
	"$@" >"$file" 2>&1 || STATUS=$?
	IFS= read -r -d '' OUTPUT <"$file" || true
	OUTPUT=${OUTPUT%$'\n'}
	[[ -z $OUTPUT ]] || echo "$OUTPUT"
}

# assert_status EXPECTED: of the last `capture`.
assert_status() {
	assert_eq "$STATUS" "$1" "the exit status"
}

# assert_eq ACTUAL EXPECTED [WHAT]
assert_eq() {
	[[ $1 == "$2" ]] || fail "${3:-the value} is '$1', not '$2'"
}

# assert_between NUMBER LOW HIGH [WHAT]: whole numbers, both ends included.
assert_between() {
	[[ $1 =~ ^-?[0-9]+$ ]] || fail "${4:-the value} is '$1', not a whole number"
	(($2 <= $1 && $1 <= $3)) || fail "${4:-the value} is $1, not between $2 and $3"
}

# assert_contains TEXT PART...
assert_contains() {
	local part
	for part in "${@:2}"; do
		[[ $1 == *"$part"* ]] || fail "no '$part' in: $1"
	done
}

# assert_lacks TEXT PART
assert_lacks() {
	[[ $1 != *"$2"* ]] || fail "'$2' in: $1"
}

# assert_matches TEXT REGEX
assert_matches() {
	[[ $1 =~ $2 ]] || fail "nothing matches /$2/ in: $1"
}

# assert_fails COMMAND...: `set -e` ignores `! COMMAND`.
assert_fails() {
	if "$@"; then fail "this succeeded: $*"; fi
}

# eventually SECONDS COMMAND...: repeats the command until it succeeds.
eventually() {
	local deadline=$((SECONDS + $1))
	until "${@:2}"; do
		((SECONDS <= deadline)) || fail "still not true after $1 s: ${*:2}"
		nap 0.1
	done
}
