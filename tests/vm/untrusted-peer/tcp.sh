# shellcheck shell=bash
# siw's listeners and connections are sockets of the host's TCP, which shows where a server listens.

is_open_to_tcp() {
	[[ $(ss --listening --tcp --no-header 'sport = :18515') ]]
}

# siw_is_refused OPTION...
siw_is_refused() {
	control "$@"
	assert_error listen EPERM siw "port scan" dev=
	assert_fails is_open_to_tcp
}

# siw_is_served OPTION...
siw_is_served() {
	start_run role=server timeout=120 dev=siw0 "$@"
	await_line listening
	is_open_to_tcp
	assert_measures role=client server_ip=192.0.2.1
}

listens_on() {
	[[ $(rdma resource show cm_id) == *"LISTEN"*"src-addr $1:18515"* ]]
}

# siw comes under a running server, and then rxe on an interface of its own.
a_later_siw_is_left_out() {
	local server
	start_run role=server timeout=120
	server=$RUN
	await_line listening
	use_provider siw
	await_line notice
	assert_contains "$LINE" siw dev=
	assert_fails is_open_to_tcp

	ip link add later0 type dummy
	trap 'rdma link delete rxe1; ip link delete later0' EXIT
	ip address add 198.51.100.1/24 dev later0
	ip link set later0 up
	rdma link add rxe1 type rxe netdev later0
	eventually 120 listens_on 198.51.100.1
	assert_measures role=client server_ip=198.51.100.1
	assert_fails is_open_to_tcp
	exec {server}>&-
}

check_where_servers_listen() {
	load
	check "siw: a server on every address leaves out a siw that comes later, and takes an rxe" a_later_siw_is_left_out
	use_provider siw
	check "siw: a server on every address needs dev" siw_is_refused role=server
	check "siw: a server on one address needs dev" siw_is_refused role=server server_ip=192.0.2.1
	check "siw: a loopback needs dev" siw_is_refused role=loopback
	check "siw: a server of perftest -R needs dev" siw_is_refused role=server protocol=perftest_cm
	check "siw: a server listens on the device that dev names" siw_is_served
	unload
}

# rdma_cm chooses a client's port without asking TCP, where siw then binds it. Here TCP has two of four.
shares_ports_with_tcp() {
	local holder count
	PORT_RANGE=$(</proc/sys/net/ipv4/ip_local_port_range)
	trap 'echo "$PORT_RANGE" >/proc/sys/net/ipv4/ip_local_port_range' EXIT
	echo 20001 20004 >/proc/sys/net/ipv4/ip_local_port_range
	# It ends when its reader does.
	exec {holder}< <(perl -MSocket -e 'for (0, 1) {
		socket($sockets[$_], AF_INET, SOCK_STREAM, 0) or die $!;
		bind($sockets[$_], pack_sockaddr_in(0, INADDR_ANY)) or die $!;
	}
	sleep 1 while syswrite(STDOUT, "bound\n");')
	read -r -u "$holder" _
	for ((count = 0; count < 10; count++)); do assert_measures role=client server_ip=192.0.2.1; done
}
