#!/bin/bash
# lab: kernels= all=stock,stock-lts module=no
# No false alarm: what Debian ships gives no finding.
. /repo/tests/vm/lib.sh

assert_no_finding() {
	assert_eq "$(jq -c .findings "$1")" "[]" "the list of findings"
}

every_module_passes() {
	local installed
	installed=$(grep -c ^kernel/ "/lib/modules/$KERNEL_RELEASE/modules.dep")
	assert_no_finding "$FILES/modules.json"
	assert_contains "$(<"$FILES/modules.json")" "Checked $installed modules"
}

every_program_passes() {
	assert_no_finding "$FILES/programs.json"
	assert_eq "$(jq '.checked | length' "$FILES/programs.json")" "$(wc -l <"$FILES/programs")"
	assert_contains "$(<"$FILES/programs.json")" "ib_write_lat and its libraries have"
}

the_running_machine_passes() {
	capture "$@" rdmalat doctor
	assert_status 0
	assert_contains "$OUTPUT" "(running)" "inbox" "rxe0 port 1: ACTIVE, RoCE" "MTU 1024" "0 with a fault"
}

check "every module of the kernel" every_module_passes
check "perftest's and rdma-core's programs" every_program_passes
check "the running machine" the_running_machine_passes
check "the running machine, without root" the_running_machine_passes setpriv --reuid=65534 --regid=65534 --clear-groups
