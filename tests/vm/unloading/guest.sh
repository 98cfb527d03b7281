#!/bin/bash
# The faults of unloading on Debian's kernels. They cannot hold a call, so these are the phases that last by themselves.
# lab: guests=2 cpus=1 kernels=stock-lts,stock-5.10 all=stock-6.1 rdmalat=no
. /repo/tests/vm/lib.sh
. /repo/tests/vm/faults/strike.sh

follow_guest_1
for FAULT in rmmod ctrl-c kill peer-rmmod device-removed; do
	for moment in client:{resolving,measuring} server:measuring; do
		[[ $ALL == 1 || $FAULT == rmmod || $moment == client:measuring ]] || continue
		if try_at rxe "$moment"; then check "$NAME" survives; fi
	done
done
check_nothing_is_left
