#!/bin/bash
# A run belongs to the network namespace of whoever started it.
# lab: cpus=1 kernels=checked all=kasan-own,stock-lts,stock-5.10
. /repo/tests/vm/lib.sh

in_pod() {
	ip netns exec "$@"
}

has_gid() {
	in_pod "$1" grep -q -s ffff:c000:02 "/sys/class/infiniband/$2/ports/1/gids/"[0-7]
}

# Two namespaces, a and b, joined by a cable, each with a device of its own.
make_pods() {
	local pod number=0
	ip -batch - <<-END
		netns add a
		netns add b
		link add va netns a type veth peer name vb netns b
	END
	for pod in a b; do
		number=$((number + 1))
		printf '%s\n' "address add 192.0.2.$number/24 dev v$pod" "link set v$pod up" "link set lo up" | ip -n $pod -batch -
		in_pod $pod rdma link add rxe$pod type rxe netdev v$pod
	done
	for pod in a b; do eventually 120 has_gid $pod rxe$pod; done
}

# start_in POD OPTION...: a process there starts the run, and leaves.
start_in() {
	exec {RUN}<>/dev/ib_rdma_lat
	in_pod "$1" echo "${@:2}" >&"$RUN"
}

measure_in() {
	start_in "$@" iters=5 warmup=0 timeout=120
	finish_run
}

without_a_device() {
	ip netns add empty
	capture in_pod empty insmod "$KO" role=server
	read_log
	assert_error device ENODEV "network namespace has no usable RDMA device"
	load
	measure_in empty server_ip=192.0.2.1 role=client
	assert_error device ENODEV "network namespace has no usable RDMA device"
	unload
	ip netns delete empty
}

runs_stay_inside() {
	local server
	make_pods
	in_pod b insmod "$KO" server_ip=192.0.2.2 timeout=120
	measure_in a server_ip=192.0.2.2
	assert_result dev=rxea peer=192.0.2.2
	assert_contains "$(in_pod a rdmalat run 192.0.2.2 --user -n 5 --timeout 120)" "rxea to 192.0.2.2"
	start_in b role=server protocol=perftest iters=5 port=18516 timeout=120
	server=$RUN
	await_line listening
	measure_in a server_ip=192.0.2.2 protocol=perftest port=18516
	assert_result dev=rxea
	exec {server}>&-
	# The host has 192.0.2.1 too, and nothing listens there.
	start_in a role=server
	await_line listening
	server=$RUN
	control role=client server_ip=192.0.2.1
	assert_error connect ECONNREFUSED
	exec {server}>&-
}

is_gone() {
	[[ $(rdma link show) != *"$1"* ]]
}

deleting_ends_runs() {
	start_in a server_ip=192.0.2.2 duration=3600 timeout=120
	await_line progress
	ip netns delete a
	finish_run
	assert_error measure ENONET "network namespace was deleted"
	assert_line result partial=1
	# With the namespace goes its end of the cable, and so both devices.
	eventually 120 is_gone rxea
	ip netns delete b
	eventually 120 has_logged "stage=listen errno=ENONET"
}

has_logged() {
	[[ $(dmesg) == *"$1"* ]]
}

# Older kernels' rxe carries nothing in a namespace, but a server can listen there.
deleting_ends_servers() {
	ip -batch - <<-END
		netns add pod
		link add mv link eth0 type macvlan
		link set mv netns pod
	END
	printf '%s\n' "address add 192.0.2.9/24 dev mv" "link set mv up" | ip -n pod -batch -
	eventually 120 in_pod pod grep -q -s ffff:c000:0209 /sys/class/infiniband/rxe0/ports/1/gids/[0-7]
	in_pod pod insmod "$KO" role=server
	start_in pod role=server protocol=perftest iters=5
	await_line listening
	nap 1
	assert_fails has_logged "errno=ENONET"
	ip netns delete pod
	finish_run
	assert_error listen ENONET
	eventually 120 has_logged "stage=listen errno=ENONET run=1 "
}

check "a namespace without a device says so" without_a_device
if [[ $KERNEL == stock-* ]]; then
	check "deleting a namespace ends its servers" deleting_ends_servers
else
	check "runs stay inside their namespace" runs_stay_inside
	check "deleting a namespace ends its runs, and frees it" deleting_ends_runs
fi
check_nothing_is_left
