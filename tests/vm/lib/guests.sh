# shellcheck shell=bash
# One script for several guests: guest 1 leads, and the others do as it says.

# follow_guest_1: returns in guest 1. Any other guest serves `on` from here, and nobody waits for it to end.
# Call it after the functions that `on` is to run.
follow_guest_1() {
	((GUEST != 1)) || return 0
	local order
	tell_host exit 0
	while :; do
		next_number "taken-$GUEST"
		order=order-$GUEST-$REPLY
		until posted "$order"; do nap; done
		take_number "taken-$GUEST"
		receive "$order"
		(
			set -e
			eval "$REPLY"
		) >"$MAIL$order.output" 2>&1
		post "$order.status" $?
	done
}

# on N COMMAND...: runs a command or function in guest N, with its output and exit status.
# It runs in a subshell: only what it does to the guest lasts.
on() {
	local guest=$1 order command output
	shift
	if ((guest == GUEST)); then
		"$@"
		return
	fi
	take_number "given-$guest"
	order=order-$guest-$REPLY
	printf -v command '%q ' "$@"
	post "$order" "$command"
	receive "$order.status"
	IFS= read -r -d '' output <"$MAIL$order.output" || true
	printf '%s' "$output"
	return "$REPLY"
}

# The host does these to guest N from outside, without warning it.
# A frozen guest's clock stands still. A reset guest runs its script anew, with $BOOT one higher.
freeze() { ask_host freeze "$1"; }
thaw() { ask_host thaw "$1"; }
reset_guest() { ask_host reset "$1"; }
power_off() { ask_host power-off "$1"; }

ask_host() {
	take_number "asked-$GUEST"
	local receipt=receipt-$GUEST-$REPLY
	tell_host "$1" "$2" "$receipt"
	until posted "$receipt"; do nap; done
}

# Counters live in files so that they outlast subshells and resets.
next_number() {
	REPLY=0
	[[ ! -f $MAIL$1 ]] || read -r REPLY <"$MAIL$1"
	REPLY=$((REPLY + 1))
}

take_number() {
	next_number "$1"
	echo "$REPLY" >"$MAIL$1"
}

# everywhere COMMAND...: runs it in all guests at once, and fails if it fails in any.
everywhere() {
	local guest job jobs=() status=0
	for ((guest = 1; guest <= GUESTS; guest++)); do
		on "$guest" "$@" &
		jobs+=($!)
	done
	for job in "${jobs[@]}"; do wait "$job" || status=$?; done
	return "$status"
}
