#!/bin/bash
# What the kernel's own calls fail with becomes one error line and insmod's errno, and nothing leaks.
# lab: guests=2 cpus.2=1 kernels=checked all=kasan rdmalat=no
. /repo/tests/vm/lib.sh

PATIENT=timeout=120
ENDLESS=duration=3000

after_case() {
	unload
	read_log
}

# How insmod words each errno.
declare -A INSMOD_SAYS=(
	[EINVAL]="Invalid parameters"
	[ENODEV]="No such device"
	[ECONNREFUSED]="Connection refused"
	[EADDRINUSE]="Address already in use"
	[ECONNRESET]="Connection reset by peer"
)

# assert_refused STAGE ERRNO PART: of the last insmod.
assert_refused() {
	assert_status 1
	assert_contains "$OUTPUT" "${INSMOD_SAYS[$2]}"
	assert_error "$@"
	assert_lacks "$LOG" "result "
	assert_fails is_loaded
}

# refused STAGE ERRNO PART OPTION...
refused() {
	try_load "${@:4}"
	assert_refused "${@:1:3}"
}

without_a_device() {
	rdma link delete rxe0
	trap 'use_provider rxe' EXIT
	refused device ENODEV "rdma link add" server_ip=192.0.2.2
}

# on_a_plain_interface STAGE ADDRESS
on_a_plain_interface() {
	ip link add plain type dummy
	trap 'ip link delete plain' EXIT
	printf '%s\n' "address add 198.51.100.1/24 dev plain" "link set plain up" | ip -batch -
	refused "$1" ENODEV "no RDMA device carries" "server_ip=$2"
	assert_contains "$LOG" "192.0.2.0/24 on rxe0"
}

rping_listens() {
	[[ $(rdma resource show cm_id) == *LISTEN* ]]
}

a_port_in_use() {
	rping -s -a 192.0.2.1 -p 18515 &
	trap 'kill $!; wait' EXIT
	eventually 60 rping_listens
	refused listen EADDRINUSE "port 18515 is in use" server_ip=192.0.2.1
}

serve() {
	unload
	use_provider "$1"
	load role=server "dev=${1}0" "$PATIENT"
}

# start_insmod OPTION...: a client in the background of the shell, with its test under way.
start_insmod() {
	insmod "$KO" server_ip=192.0.2.2 "$ENDLESS" "$@" 2>/tmp/insmod.said &
	INSMOD=$!
	await_traffic
}

await_insmod() {
	STATUS=0
	wait "$INSMOD" || STATUS=$?
	OUTPUT=$(</tmp/insmod.said)
	read_log
}

a_signal_ends_a_foreground_run() {
	start_insmod "$PATIENT"
	kill -TERM "$INSMOD"
	await_insmod
	assert_status 143
	assert_error measure EINTR stopped
	assert_fails is_loaded
}

rmmod_ends_a_background_run() {
	load server_ip=192.0.2.2 background=1 "$ENDLESS" "$PATIENT"
	await_traffic
	rmmod ib_rdma_lat
	read_log
	assert_error measure EINTR stopped
}

rmmod_ends_a_busy_server() {
	start_insmod "$PATIENT"
	on 2 rmmod ib_rdma_lat
	await_insmod
	assert_refused measure ECONNRESET 192.0.2.2
}

check_provider() {
	local provider=$1
	use_provider "$provider"
	check "$provider: a server listens" on 2 serve "$provider"
	check "$provider: nobody listens on the port" refused connect ECONNREFUSED "load the server first" \
		server_ip=192.0.2.2 port=18516 "$PATIENT"
	if [[ $provider == rxe ]] || ((ALL)); then
		check "$provider: a signal ends a foreground run" a_signal_ends_a_foreground_run
		check "$provider: rmmod ends a background run" rmmod_ends_a_background_run
	fi
	check "$provider: rmmod ends a busy server" rmmod_ends_a_busy_server
}

imports_carry_the_kernels_crcs() {
	assert_contains "$(<"$FILES/imports")" ib_register_client rdma_resolve_addr
	assert_eq "$(cut -d ' ' -f 1 "$FILES/module.crcs")" "$(<"$FILES/imports")" "the imports with a CRC"
	diff "$FILES/kernel.crcs" "$FILES/module.crcs"
}

an_altered_crc_is_refused() {
	KO=$FILES/altered.ko try_load
	assert_status 1
	assert_contains "$LOG" "disagrees about version of symbol ib_register_client"
	assert_fails is_loaded
}

follow_guest_1
check "a bad option" refused options EINVAL "1 to 65535" server_ip=192.0.2.2 port=0
check "no RDMA device" without_a_device
check "an own address that no RDMA device carries" on_a_plain_interface listen 198.51.100.1
check "a route that no RDMA device carries" on_a_plain_interface resolve 198.51.100.2
check "a port in use" a_port_in_use
if [[ -f $FILES/imports ]]; then
	check "every RDMA import carries the kernel's CRC" imports_carry_the_kernels_crcs
	check "a module with one CRC altered is refused" an_altered_crc_is_refused
else
	[[ $KERNEL != checked ]] || fail "the checked kernel has lost MODVERSIONS"
fi
check_provider rxe
if has_siw; then check_provider siw; fi
check_nothing_is_left
