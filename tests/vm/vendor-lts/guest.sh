#!/bin/bash
# A kernel without Rust under the stand-in for a vendor's stack. $KO is what a bare make gave, without rdmalat.
# lab: kernels=vendor-lts cpus=1 rdmalat=no
. /repo/tests/vm/lib.sh

inbox_build_is_refused() {
	KO=$FILES/inbox/ib_rdma_lat.ko try_load
	assert_status 1
	assert_contains "$(</tmp/kernel.log)" "disagrees about version of symbol ib_"
}

bare_make_measures() {
	assert_contains "$(modinfo -n ib_core)" updates/dkms
	assert_contains "$(modinfo -F depends "$KO")" mlx_compat
	load role=loopback server_ip=192.0.2.1 iters=50 verify=1 timeout=120
	assert_result op=write samples=50 verified=50 dev=rxe0
}

check "a module built for inbox is refused" inbox_build_is_refused
check "a bare make gives a module that measures" bare_make_measures
check_nothing_is_left
