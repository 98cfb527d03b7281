#!/bin/bash
# Both guests of `cargo xtask demo` run this. Guest 1 owns the address, so it serves.
set -u
. /repo/scripts/lab/guest/peers.sh

((GUEST == 1)) || receive listening
echo "guest$GUEST# insmod ib_rdma_lat.ko server_ip=192.0.2.1 port=18515"
insmod "$KO" server_ip=192.0.2.1 port=18515
status=$?
if ((GUEST == 1 && status == 0)); then
	post listening
else
	echo "guest$GUEST# dmesg | grep ib_rdma_lat"
	dmesg | grep ib_rdma_lat
fi
exit "$status"
