#!/bin/bash
# The main job: insmod, a write ping-pong, and the result in the kernel log.
# lab: guests=2 cpus=1 kernels=checked,stock,stock-lts,stock-5.10 all=lts,kasan,stock-6.1,vendor-lts,checked-own rdmalat=no
. /repo/tests/vm/lib.sh

# A busy host must not look like a silent peer.
PATIENT=timeout=600

after_case() {
	unload
}

an_idle_load_lists_the_devices() {
	load
	assert_line device dev=rxe0 ib_port=1 mtu=1024
	assert_contains "${LINE,,}" state=active link_layer=ethernet
	assert_lacks "$LOG" result
}

same_line_as_client() {
	load server_ip=192.0.2.1 port=18515
	assert_result role=client test=lat op=write qp=rc size=2 iters=1000 samples=1000 measure=half_rtt \
		dev=rxe0 peer=192.0.2.1
	is_loaded
	unload
}

has_served() {
	read_log
	[[ $LOG == *"served "* ]]
}

the_same_line_works_on_both_hosts() {
	load server_ip=192.0.2.1 port=18515
	assert_line listening addr=192.0.2.1 port=18515
	# The check for leaks must see what is there.
	assert_contains "$(rdma_resources)" LISTEN
	on 2 same_line_as_client
	eventually 60 has_served
	assert_line served peer=192.0.2.2
}

serve() {
	unload
	use_provider "$1"
	if [[ $1 == siw ]]; then load role=server dev=siw0 "$PATIENT"; else load role=server "$PATIENT"; fi
}

# measure PROVIDER ADDRESS
measure() {
	load "server_ip=$2" iters=50 warmup=5 "$PATIENT"
	assert_result samples=50 warmup=5 "dev=${1}0" "peer=$2"
}

# loop_back PROVIDER ADDRESS
loop_back() {
	load role=loopback "dev=${1}0" "server_ip=$2" iters=50 "$PATIENT"
	assert_result samples=50 "dev=${1}0" "peer=$2"
}

# Each round is a write each way, and the receiver of each acknowledges it.
# No round counts as a spike here: a busy host makes many, and asking about each takes packets.
packets_match_the_rounds() {
	local rounds=300 sent received duplicates
	rxe_counter sent_pkts && sent=$REPLY
	rxe_counter rcvd_pkts && received=$REPLY
	rxe_counter duplicate_request && duplicates=$REPLY
	load server_ip=192.0.2.2 "iters=$rounds" warmup=0 spike_us=3600000000 "$PATIENT"
	assert_result "samples=$rounds"
	rxe_counter duplicate_request && duplicates=$((REPLY - duplicates))
	local least=$((2 * rounds)) most=$((2 * rounds + 2 * duplicates + 60))
	rxe_counter sent_pkts
	assert_between $((REPLY - sent)) "$least" "$most" "the number of packets sent"
	rxe_counter rcvd_pkts
	assert_between $((REPLY - received)) "$least" "$most" "the number of packets received"
}

# crosses_the_link SIZE ROUNDS: the interface's own counters must have seen the payload, both ways.
crosses_the_link() {
	local size=$1 rounds=$2 sent received
	eth0_counter tx_bytes && sent=$REPLY
	eth0_counter rx_bytes && received=$REPLY
	load server_ip=192.0.2.2 "size=$size" "iters=$rounds" warmup=0 "$PATIENT"
	assert_result "size=$size" "samples=$rounds"
	eth0_counter tx_bytes
	((REPLY - sent >= size * rounds)) || fail "only $((REPLY - sent)) bytes were sent"
	eth0_counter rx_bytes
	((REPLY - received >= size * rounds)) || fail "only $((REPLY - received)) bytes came back"
}

a_duration_has_percentiles() {
	load server_ip=192.0.2.2 duration=1 "$PATIENT"
	assert_result
	thousandths elapsed_us
	((REPLY >= 1000000000)) || fail "the run took less than its second"
}

has_result() {
	read_log
	[[ $LOG == *"result "* ]]
}

# The server is frozen meanwhile, so insmod cannot have waited for the run.
a_background_run_lets_insmod_return() {
	freeze 2
	try_load server_ip=192.0.2.2 iters=50 background=1 "$PATIENT"
	thaw 2
	assert_status 0
	assert_lacks "$LOG" result
	eventually 120 has_result
	assert_result samples=50
}

modprobe_takes_the_same_options() {
	modprobe ib_rdma_lat server_ip=192.0.2.2 iters=50 poll=spin inline=0 cpu=0 "$PATIENT"
	read_log
	assert_result samples=50 poll=spin inline=0 cpu=0
}

# The same module, as if it had been built for another ib_core.
another_ib_core_is_refused() {
	local id
	id=$(modinfo -F ib_core_build_id "$KO")
	LC_ALL=C sed "s/$id/${id//?/1}/g" "$KO" >/tmp/other.ko
	KO=/tmp/other.ko try_load
	assert_status 1
	assert_error stack ENOEXEC "$id is loaded" stack_check=0
	KO=/tmp/other.ko load stack_check=0
	assert_line device dev=rxe0
}

# assert_generated COUNT OPTION...: prepare.sh has counted some of these exactly if the kernel has such an option.
assert_generated() {
	local wanted=0
	! has_option "${@:2}" || wanted=1
	field "$1"
	assert_eq $((REPLY > 0)) "$wanted" "whether there are $1 in:$LINE"
}

the_code_follows_the_configuration() {
	LINE=" $(<"$FILES/counts")"
	field functions
	assert_between "$REPLY" 50 5000 "the number of functions"
	assert_fields vector_registers=0
	assert_generated return_thunks {,MITIGATION_}RETHUNK
	assert_generated retpolines {,MITIGATION_}RETPOLINE
	assert_generated landing_pads X86_KERNEL_IBT
	assert_generated paddings PREFIX_SYMBOLS
	! has_option {,MITIGATION_}RETHUNK || assert_fields returns=0
	! has_option {,MITIGATION_}RETPOLINE || assert_fields indirect_branches=0
	! has_option FRAME_POINTER || assert_generated frames FRAME_POINTER
}

sleeps_with_a_whole_stack() {
	[[ $(<"/proc/$(pgrep -x rdmalat)/stack") =~ shim_wait_flag.*\]\ _R.*\]\ kthread\+.*\]\ ret_from_fork ]]
}

# On Debian's kernels that takes the tables that objtool writes.
a_thread_unwinds() {
	load role=server
	eventually 60 sleeps_with_a_whole_stack
}

# One server load takes all of these clients in turn.
check_provider() {
	local provider=$1 size
	use_provider "$provider"
	check "$provider: a server listens on every address" on 2 serve "$provider"
	check "$provider: two guests, IPv4" measure "$provider" 192.0.2.2
	check "$provider: two guests, IPv6" measure "$provider" 2001:db8::2
	check "$provider: loopback, IPv4" loop_back "$provider" 192.0.2.1
	check "$provider: loopback, IPv6" loop_back "$provider" 2001:db8::1
	for size in 1 1023 1025; do
		check "$provider: size $size crosses the link" crosses_the_link "$size" 20
	done
	check "$provider: size 1M crosses the link" crosses_the_link $((1 << 20)) 2
	if [[ $KERNEL == stock-lts || $ALL == 1 ]]; then
		check "$provider: size 8M crosses the link" crosses_the_link $((8 << 20)) 1
	fi
}

follow_guest_1
check "an idle load lists the devices" an_idle_load_lists_the_devices
if [[ $(modinfo -F rust_runtime "$KO") == own ]]; then
	check "the Rust code follows the kernel's configuration" the_code_follows_the_configuration
fi
check "the kernel can unwind the module's threads" a_thread_unwinds
if ! has_option MODVERSIONS; then check "without MODVERSIONS, another ib_core is refused" another_ib_core_is_refused; fi
if wants_rxe; then
	check "the same line works on both hosts" the_same_line_works_on_both_hosts
	check_provider rxe
	check "rxe's packet counters match the rounds" packets_match_the_rounds
	check "a duration has percentiles" a_duration_has_percentiles
	check "a background run lets insmod return" a_background_run_lets_insmod_return
	check "modprobe takes the same options" modprobe_takes_the_same_options
fi
if has_siw; then check_provider siw; fi
check_nothing_is_left
