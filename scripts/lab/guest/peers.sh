# shellcheck shell=bash
# Talking to the host and to the other guests. Nothing here starts a process, which is slow under emulation.

# Each folder in a path costs a request to the host, so messages lie at the top of the shared one.
MAIL=$SHARED/.mail-

# nap [SECONDS]
nap() {
	[[ -p /run/nap ]] || mkfifo /run/nap
	read -r -t "${1:-0.1}" <>/run/nap || true
}

# tell_host WORD...
tell_host() {
	printf '\036%s\n' "$*" >&9
}

# post NAME [TEXT]: leaves a message for any guest. Use each name once.
post() {
	printf '%s' "${2:-}" >"$MAIL$1.text"
	: >"$MAIL$1"
}

# posted NAME: is the message there?
posted() {
	[[ -e $MAIL$1 ]]
}

# receive NAME: waits for the message and leaves its text in $REPLY.
receive() {
	until posted "$1"; do nap; done
	IFS= read -r -d '' REPLY <"$MAIL$1.text" || true
}

# barrier NAME: waits until every guest has reached it.
barrier() {
	local n
	post "$1-$GUEST"
	for ((n = 1; n <= GUESTS; n++)); do receive "$1-$n"; done
}
