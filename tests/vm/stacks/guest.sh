# shellcheck shell=bash
# Building for the right stack, under the stand-in for a vendor's. prepare.sh ran the builds.
# lab: kernels=vendor module=no append=kmemleak=off
. /repo/tests/vm/lib.sh

TREE=/usr/src/ofa_kernel-dkms/x86_64/$KERNEL_RELEASE

# recorded NAME STATUS PART...: that build ended so, and printed these parts.
recorded() {
	OUTPUT=$(<"$FILES/$1.output") STATUS=$(<"$FILES/$1.status")
	echo "$OUTPUT"
	assert_status "$2"
	assert_contains "$OUTPUT" "${@:3}"
}

# refused COMMAND...: the kernel turns the module down over its CRCs.
refused() {
	dmesg --clear
	assert_fails "$@"
	assert_contains "$(dmesg)" "disagrees about version of symbol ib_"
}

# post_send_of NAME: loads that client, and leaves what it took for post_send in $REPLY.
post_send_of() {
	dmesg --clear
	insmod "$FILES/$1/client.ko"
	rmmod client
	[[ $(dmesg) =~ post_send\ is\ ([^[:space:]]+) ]] || fail "the client saw no device"
	REPLY=${BASH_REMATCH[1]}
}

client_works() {
	recorded "$1" 0 "${@:2}"
	post_send_of "$1"
	assert_eq "$REPLY" rxe_post_send
}

finds_the_live_stack() {
	capture rdmalat stacks
	assert_status 0
	assert_contains "$OUTPUT" "updates/dkms/ib_core.ko (loaded)" "Live:     MLNX_OFED ($TREE)" \
		"default leads to a tree that is not live" "/usr/src/ofa_kernel-0.0: source only"
	capture rdmalat stacks --json
	assert_eq "$(jq -c '[.live.confidence, .core.state, [.stacks[].live]]' <<<"$OUTPUT")" \
		'["certain","loaded",[false,false,true]]'
}

inbox_build_is_refused() {
	recorded inbox 0 "against RDMA stack inbox"
	refused insmod "$FILES/inbox.ko"
}

bare_make_measures() {
	recorded bare 0 "against RDMA stack $TREE (certain: "
	KO=$FILES/bare.ko load role=loopback server_ip=192.0.2.1 iters=50
	assert_result op=write samples=50 dev=rxe0
	unload
}

make_fails() {
	recorded "$1" 2 "${@:2}"
	assert_fails test -e "$FILES/$1.ko"
}

rpcrdma_loads_once_rebuilt() {
	refused modprobe rpcrdma
	recorded rpcrdma 0 "built and verified"
	modprobe sunrpc
	insmod "$FILES/rpcrdma/rpcrdma.ko"
	rmmod rpcrdma
}

stale_headers_are_rejected() {
	recorded stale-headers 1 "compiled with /usr/src/ofa_kernel/default/include/rdma/ib_verbs.h"
	assert_fails test -e "$FILES/stale-headers/client.ko"
}

# This is what the checks are for. It also shows that client_works can tell the layouts apart.
by_hand_loads_with_the_wrong_layout() {
	recorded by-hand 0
	post_send_of by-hand
	assert_lacks "$REPLY" rxe_post_send
}

check "stacks finds the live tree among the decoys" finds_the_live_stack
check "a module built for inbox is refused" inbox_build_is_refused
check "a bare make gives a module that measures" bare_make_measures
check "make fails on vendor CRCs with inbox headers" make_fails inbox-headers "loads and then crashes"
check "make fails on a foreign Module.symvers" make_fails vendor-crcs "imports are not the ones" ib_register_client
check "make refuses a decoy folder" recorded decoy 2 "lacks Module.symvers"
check "the kernel's rpcrdma loads after rdmalat build" rpcrdma_loads_once_rebuilt
check "build needs no change to a Makefile" client_works plain '"faults": []'
check "build replaces a Makefile's stale Module.symvers" client_works stale-symvers "building again"
check "build rejects a Makefile's stale headers" stale_headers_are_rejected
check "--kbuild works in a Makefile" client_works pasted
check "--kbuild works on the command line" client_works command-line
check "the usual recipe by hand gets the wrong layout" by_hand_loads_with_the_wrong_layout
