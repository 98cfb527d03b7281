#!/bin/bash
# A client that breaks the rules (cli/verbs/examples/misbehave.rs) reaches only its own buffer, and
# the server goes on serving. The cases that keep the rules show that the others could succeed.
# lab: kernels=checked all=kasan rdmalat=no
. /repo/tests/vm/lib.sh
. /repo/tests/vm/lib/faults.sh
. /repo/tests/vm/untrusted-peer/tcp.sh

# gives OUTCOME CASE...
gives() {
	local name
	for name in "${@:2}"; do
		echo "$name:"
		capture "$FILES/misbehave" 192.0.2.1:18515 "$name"
		assert_status 0
		assert_contains "$OUTPUT" "$1"
	done
}

only_its_own_bytes() {
	gives answered write-last-byte read-last-byte
	gives "cut off" write-past-end write-before-start read-past-end
}

only_the_rights_of_its_test() {
	gives "cut off" write-in-read-test
	[[ $PROVIDER == siw ]] || gives "cut off" atomic-in-read-test read-in-atomic-test write-in-atomic-test
	gives "address: 0, key: 0" offer-in-send-test
}

# A checked run first leaves its pattern in the pages that are handed out next.
nothing_of_the_kernel() {
	assert_measures role=client server_ip=192.0.2.1 op=read size=3000 verify=1
	gives "address=0x100000000 stale=0" inspect
}

a_long_greeting_is_cut_off() {
	forget_log
	gives "cut off" long-greeting
	await_logged '^error stage=handshake errno=E.* peer=192\.0\.2\.1'
	gives answered proper-greeting
}

a_refusal_carries_its_reason() {
	control role=client server_ip=192.0.2.1 timeout=120 duration=100000
	assert_error connect ETIME "192.0.2.1 refused" "limit of 86400 s"
}

for PROVIDER in rxe siw; do
	[[ $PROVIDER == rxe ]] || check_where_servers_listen
	use_provider "$PROVIDER"
	load role=server timeout=120 "dev=${PROVIDER}0"
	check "$PROVIDER: a greeting longer than its buffer is cut off" a_long_greeting_is_cut_off
	check "$PROVIDER: a refusal carries its reason" a_refusal_carries_its_reason
	check "$PROVIDER: a peer reaches only its buffer's bytes" only_its_own_bytes
	check "$PROVIDER: a wrong, foreign or old key opens nothing" gives "cut off" wrong-key key-of-another-client old-key
	check "$PROVIDER: a peer has only the rights of its test" only_the_rights_of_its_test
	check "$PROVIDER: a peer sees no kernel address and no stale memory" nothing_of_the_kernel
	[[ $PROVIDER == rxe ]] || check "siw: a client gets past ports that TCP holds" shares_ports_with_tcp
	check "$PROVIDER: the server still serves" assert_measures role=client server_ip=192.0.2.1
	unload
done
check_nothing_is_left
