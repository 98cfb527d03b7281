#!/bin/bash
# How long rmmod takes in the middle of a run, against the 2 s that docs/safety.md promises.
. /repo/tests/vm/lib.sh
. /repo/scripts/lab/bench/common.sh

follow_guest_1
set -e

# interrupt NAME: once the run is under way.
interrupt() {
	await_traffic
	timed rmmod ib_rdma_lat
	figure "$1" ms "$WALL" 2000 ..1
	on 2 unload
}

round() {
	local run=(duration=600 background=1 timeout=60)
	on 2 load role=server timeout=60
	load server_ip=192.0.2.2 "${run[@]}"
	interrupt "rmmod of a client" >>/tmp/figures
	load role=server timeout=60
	on 2 load server_ip=192.0.2.1 "${run[@]}"
	interrupt "rmmod of a server" >>/tmp/figures
}

each_round round >/dev/null
cat /tmp/figures
