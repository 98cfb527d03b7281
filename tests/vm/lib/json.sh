# shellcheck shell=bash
# For scenarios that read rdmalat's JSON. Source it after lib.sh.

# assert_json FILE FILTER: the jq filter holds for the file.
assert_json() {
	jq -e "$2" "$1" >/dev/null || fail "not true of $1: $2; it is: $(jq -c 'del(.results[]?.histogram_ns)' "$1")"
}
