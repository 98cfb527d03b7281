# shellcheck shell=bash
# lab: guests=2 cpus=1 append=kmemleak=off deadline=900
# `rdmalat run --diagnose` names the rung that a planted fault breaks.
. /repo/tests/vm/lib.sh
. /repo/tests/vm/fabric/cluster.sh

DIAGNOSE=(rdmalat run --diagnose --timeout 3)

# fails_at RUNG WORDS [FAULT...]: plants the fault in the server's guest.
fails_at() {
	(($# == 2)) || on 2 "${@:3}"
	json 1 "${DIAGNOSE[@]}" guest2
	assert_report .failed_rung "\"$1\""
	assert_contains "$(jq -r .summary "$REPORT")" "$2"
}

no_route() {
	capture "${DIAGNOSE[@]}" 192.0.2.9
	assert_status 1
	assert_contains "$OUTPUT" "No RDMA route leads to the peer" "Likely causes"
}

# passes STATUSES
passes() {
	json 0 rdmalat run --diagnose --timeout 120 guest2
	assert_report '[.failed_rung, .passes_up_to, ([.rungs[].status] | join(" "))]' "[null,1048576,\"$1\"]"
}

passes_on_iwarp() {
	on 2 unload
	use_provider siw
	on 2 use_provider siw
	on 2 load role=server dev=siw0 timeout=120
	passes "passed skipped passed passed passed passed"
}

after_case() {
	on 2 remove_faults
}

follow_guest_1

check "an address that nobody has" no_route
check "no server" fails_at connect "refuses the connection"
on 2 load role=server timeout=120
check "a healthy path" passes "passed passed passed passed passed passed"
# Opcode 6 starts a write of more than one packet.
check "only single packets pass" fails_at mtu "fails from 1,025 bytes" drop_opcodes 0x06 0xff
if ((ALL)); then
	check "datagrams are dropped" fails_at datagram "no RDMA traffic passes" drop_datagrams
	check "connected traffic is dropped" fails_at small "Datagrams pass, connected traffic does not" drop_connected
	# The first packet of a write holds its whole length at byte 52.
	check "long writes are dropped" fails_at large "passes at 65,536 bytes" \
		drop match u8 0x06 0xff at 28 match u32 0x40000 0x40000 at 52
fi
check "iWARP has no datagrams" passes_on_iwarp
