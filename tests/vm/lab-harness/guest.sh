#!/bin/bash
# What the lab promises to scripts, on three guests so that the switch is in use.
# lab: guests=3 cpus=1 kernels= all=checked module=no rdmalat=no
. /repo/tests/vm/lib.sh

guests_reach_only_each_other() {
	ping -c 1 -w 60 guest2
	ping -c 1 -w 60 2001:db8::3
	assert_eq "$(ip route show default)$(ip -6 route show default)" "" "the default route"
	# Interfaces without a device, such as lo and dummy0, lead nowhere.
	assert_eq "$(echo /sys/class/net/*/device)" /sys/class/net/eth0/device "the network adapters"
}

on_gives_output_and_status() {
	assert_eq "$(on 3 hostname)" guest3
	capture on 2 bash -c 'echo "two words"; exit 7'
	assert_status 7
	assert_eq "$OUTPUT" "two words"
}

each_guest_writes_its_own_root() {
	touch /etc/only-here
	assert_fails on 2 test -e /etc/only-here
}

a_frozen_guest_is_silent_until_thawed() {
	freeze 2
	assert_fails ping -c 1 -w 1 guest2
	thaw 2
	ping -c 1 -w 60 guest2
}

a_reset_guest_boots_again() {
	reset_guest 3
	assert_eq "$(on 3 printenv BOOT)" 2
	ping -c 1 -w 60 guest3
}

follow_guest_1
check "guests reach only each other" guests_reach_only_each_other
check "a command in another guest gives its output and status" on_gives_output_and_status
check "each guest writes its own root" each_guest_writes_its_own_root
check "a frozen guest is silent until thawed" a_frozen_guest_is_silent_until_thawed
check "a reset guest boots again" a_reset_guest_boots_again
power_off 2
