# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# The folder for what is compiled once for each kernel. Its entries are named RELEASE-HASH.

# Sets `cache`.
open_cache() {
	cache=$(realpath -m "${RUST_CACHE:-${XDG_CACHE_HOME:-${HOME:-/var/cache}/.cache}/ib_rdma_lat}")
	require_plain_path "$cache"
}

# once ENTRY EVIDENCE COMMAND...: runs the command, one build at a time, unless the file EVIDENCE is there.
once() (
	entry=$1 evidence=$2
	shift 2
	[ ! -e "$evidence" ] || exit 0
	{ mkdir -p "$cache" && [ -w "$cache" ]; } 2>/dev/null ||
		die "cannot write to $cache" "Name another folder: make RUST_CACHE=DIR"
	exec 9>"$entry.lock"
	flock 9
	[ -e "$evidence" ] || "$@"
)
