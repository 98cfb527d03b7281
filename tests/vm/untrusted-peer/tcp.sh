# shellcheck shell=bash
# What a peer can do to a siw listener with TCP alone.

# scan ADDRESS: TCP connections that end at once: with nothing, with another protocol's bytes, and
# with a request of iWARP's that has no private data.
scan() {
	local bytes count
	for bytes in '' 'GET /index.html HTTP/1.0\r\n' 'MPA ID Req Frame\x00\x01\x00\x00'; do
		for ((count = 0; count < 40; count++)); do printf %b "$bytes" >"/dev/tcp/$1/18515"; done
	done
}

# ahead_of_siw COMMAND...: siw's worker gets the CPU only while this sleeps.
ahead_of_siw() {
	local workers=/sys/devices/virtual/workqueue/cpumask before
	before=$(<$workers)
	echo 1 >$workers
	taskset 1 chrt --fifo 1 "$@"
	echo "$before" >$workers
}

# flood ADDRESS: more connections than the backlog.
flood() {
	# shellcheck disable=SC2016 # The variables are Perl's.
	ahead_of_siw perl -MSocket=:DEFAULT,SOCK_NONBLOCK -e 'for (0 .. 199) {
		socket($sockets[$_], AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0) or die $!;
		connect($sockets[$_], pack_sockaddr_in(18515, inet_aton($ARGV[0])));
	}' "$1"
}

# stammer ADDRESS: the start of a request in two pieces. siw reads both at once, and then once more.
stammer() {
	# shellcheck disable=SC2016 # The variables are Perl's.
	ahead_of_siw perl -MSocket=:DEFAULT,IPPROTO_TCP,TCP_NODELAY -e '
		socket($tcp, AF_INET, SOCK_STREAM, 0) or die $!;
		setsockopt($tcp, IPPROTO_TCP, TCP_NODELAY, 1) or die $!;
		connect($tcp, pack_sockaddr_in(18515, inet_aton($ARGV[0]))) or die $!;
		sleep 1;
		syswrite($tcp, $_) for qw(M P);
		sleep 1;' "$1"
}

# outlives ABUSE ADDRESS OPTION...
outlives() {
	start_run role=server timeout=120 "${@:3}"
	local server=$RUN
	await_line listening
	if [[ ! -d /sys/class/infiniband/siw0 ]]; then
		use_provider siw
		# The server looks for new devices four times a second.
		nap 3
	fi
	"$1" "$2"
	assert_measures role=client "server_ip=$2"
	exec {server}>&-
}

check_scans() {
	load
	check "siw: a server outlives a port scan, on a device that came later" outlives scan 192.0.2.1
	use_provider siw
	check "siw: a server outlives a port scan, on all addresses" outlives scan 2001:db8::1
	check "siw: a server outlives a port scan, on one address" outlives scan 192.0.2.1 server_ip=192.0.2.1
	check "siw: a server outlives a flood of connections" outlives flood 192.0.2.1
	check "siw: a server outlives a request that stops halfway" outlives stammer 192.0.2.1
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
