#!/bin/bash
# What our own runtime does where kernels behave differently. main.rs tries each, and logs the outcome.
# Red zones take from the heap's blocks the alignment that their sizes would give them.
# lab: kernels=stock-5.10 all=stock-6.1,stock-lts,checked-own cpus=1 module=no rdmalat=no append=slub_debug=FZP,kmalloc-*
. /repo/tests/vm/lib.sh

the_build_id_is_read() {
	local id
	id=$(modinfo -F ib_core_build_id "$KO")
	assert_matches "$id" '^[0-9a-f]{40}$'
	assert_line ib_core "expected=$id" "running=$id"
}

a_long_line_is_cut() {
	assert_line long
	assert_between ${#LINE} 900 1024 "the line's length"
}

KO=$FILES/tree/ib_rdma_lat.ko
load >/dev/null
check "allocations are aligned" assert_line heap misaligned=0
check "a sleeping call can be cancelled" assert_line wait cancelled=true
check "the loaded ib_core's build id is read" the_build_id_is_read
check "a long line is cut" a_long_line_is_cut
check "it unloads" unload
