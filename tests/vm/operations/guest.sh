#!/bin/bash
# Each operation and mode between two guests, judged by its effect. Guest 2 serves.
# lab: guests=2 cpus=1 kernels=checked,stock-lts,stock-5.10 all=lts,stock-6.1,kasan-own rdmalat=no deadline=1800
. /repo/tests/vm/lib.sh

ROUNDS=20

# run OPTION...: also leaves the bytes that eth0 sent and received meanwhile in $SENT and $RECEIVED.
run() {
	eth0_counter tx_bytes && SENT=$REPLY
	eth0_counter rx_bytes && RECEIVED=$REPLY
	control server_ip=192.0.2.2 timeout=120 "iters=$ROUNDS" "$@"
	eth0_counter tx_bytes && SENT=$((REPLY - SENT))
	eth0_counter rx_bytes && RECEIVED=$((REPLY - RECEIVED))
}

# assert_payload out|in|both BYTES: the link carried that much in these directions, and not in the other.
assert_payload() {
	local out=0 in=0
	[[ $1 == in ]] || out=1
	[[ $1 == out ]] || in=1
	assert_eq $((SENT >= $2)) "$out" "whether $SENT bytes sent hold the payload"
	assert_eq $((RECEIVED >= $2)) "$in" "whether $RECEIVED bytes received hold the payload"
}

serve() {
	unload
	use_provider "$1"
	load role=server "dev=${1}0" timeout=120
}

# moves_its_bytes MEASURE DIRECTION SIZE OPTION...
moves_its_bytes() {
	run "size=$3" verify=1 "${@:4}"
	assert_result "measure=$1" "size=$3" "samples=$ROUNDS" "verified=$ROUNDS" "${@:4}"
	assert_payload "$2" $(($3 * ROUNDS))
}

counts_up_the_servers_word() {
	run "op=$1" warmup=7 "${ATOMICS_PLACE[@]}"
	assert_result "op=$1" size=8 measure=rtt warmup=7 "atomic_final=$((ROUNDS + 7))"
}

registers_for_requests_in_flight() {
	local op
	for op in io_read io_write; do
		run op=$op size=8k depth=4 qps=2 iters=100
		assert_result samples=100 registration=fast invalidation=remote
	done
}

# With verify=1 a read proves each new key.
registers_usable_keys() {
	run op=reg size=8k verify=1
	assert_result op=reg measure=local "verified=$ROUNDS"
	assert_payload in $((8192 * ROUNDS))
}

registers_without_the_link() {
	run op=reg size=64k warmup=0
	assert_result op=reg measure=local "samples=$ROUNDS"
	((SENT + RECEIVED < 65536)) || fail "registration sent its buffer"
}

# streams DIRECTION OPTION...
streams() {
	run test=bw size=16k depth=8 warmup=0 "${@:2}"
	assert_result test=bw size=16384 "iters=$ROUNDS" depth=8 "${@:2}"
	assert_payload "$1" $((16384 * ROUNDS))
	if [[ $* == *op=send* ]]; then assert_fields "received=$ROUNDS"; fi
}

# siw answers no read while a send of its own waits behind reads.
reads_cross_heartbeats() {
	control server_ip=192.0.2.2 timeout=120 test=bw op=read size=16k depth=8 bidir=1 duration=2 "$@"
	assert_result bidir=1
}

# measures_each_size SIZE-OPTION EXPECTED OPTION...
measures_each_size() {
	local sizes=()
	run "size=$1" iters=2 verify=1 "${@:3}"
	lines_of result
	for LINE in "${FOUND[@]}"; do
		assert_fields verified=2
		field size
		sizes+=("$REPLY")
	done
	assert_eq "${sizes[*]}" "$2" "the list of sizes"
}

reads_the_largest_size() {
	run op=read size=8m iters=1 verify=1 timeout=600
	assert_result size=8388608 verified=1
}

# Whoever handles the completions must have run for the rounds: the kernel counts that itself.
softirq_runs() {
	local name count
	while read -r name count; do
		[[ $name != IRQ_POLL: ]] || REPLY=$count
	done </proc/softirqs
}

# completions_go_through CQ POLL OP
completions_go_through() {
	local before
	softirq_runs && before=$REPLY
	run "cq=$1" "poll=$2" "op=$3" size=64 verify=1
	assert_result "cq=$1" "poll=$2" "verified=$ROUNDS"
	softirq_runs
	if [[ $1 == softirq ]]; then
		((REPLY - before >= ROUNDS / 2)) || fail "the softirq ran only $((REPLY - before)) times"
	else
		assert_eq "$REPLY" "$before" "the count of softirq runs"
	fi
}

is_refused() {
	run "${@:3}"
	assert_error device "$1" "$2"
}

# The filter counts what comes from this address with this traffic class. ECN takes two bits,
# and siw has no class.
uses_source_and_class() {
	local tos=96
	[[ $1 != siw ]] || tos=0
	ip address add 192.0.2.101/24 dev eth0
	tc qdisc add dev eth0 clsact
	trap 'tc qdisc delete dev eth0 clsact; ip address delete 192.0.2.101/24 dev eth0' EXIT
	tc filter add dev eth0 egress protocol ip u32 match ip src 192.0.2.101/32 match ip tos $tos 0xfc action pass
	run src_ip=192.0.2.101 tos=$tos "dev=${1}0" ib_port=1 warmup=0
	assert_result "dev=${1}0" ib_port=1
	assert_matches "$(tc -s filter show dev eth0 egress)" 'Sent [0-9]+ bytes ([0-9]+) pkt'
	((BASH_REMATCH[1] >= ROUNDS)) || fail "only ${BASH_REMATCH[1]} packets had that source and class"
}

another_device_is_refused() {
	run dev=nosuch0
	assert_line error errno=ENODEV
}

names_the_slowest_rounds() {
	local slowest
	run
	assert_result
	field max_us && slowest=$REPLY
	field slowest
	assert_matches "$REPLY" "^[0-9]+:$slowest@[0-9.]+,"
}

counts_retransmits() {
	tc qdisc add dev eth0 clsact
	trap 'tc qdisc delete dev eth0 clsact' EXIT
	# Every 21st full packet. The next of the same write then arrives out of sequence.
	tc filter add dev eth0 ingress protocol ip u32 match u16 0x400 0x400 at 2 action pass random determ drop 21
	run size=4k iters=10 warmup=0
	assert_result samples=10
	field counters
	assert_matches "$REPLY" '(out_of_seq|duplicate)_request:[1-9]'
}

# siw checks no CRC unless asked to, so a byte flipped under a mended TCP checksum reaches the buffer.
start_corrupting() {
	tc qdisc add dev eth0 clsact
	tc filter add dev eth0 ingress protocol ip u32 match ip protocol 6 0xff match u16 0x400 0x400 at 2 \
		action pedit munge offset 500 u8 invert pipe action csum tcp
}

# verify_catches_corruption OP RECEIVER HEADER-BYTES: of the 500 bytes, IP and TCP take 52.
verify_catches_corruption() {
	on "$2" start_corrupting
	# shellcheck disable=SC2064 # the arguments are gone when the trap runs
	trap "on $2 tc qdisc delete dev eth0 clsact" EXIT
	run "op=$1" size=1000
	assert_result
	run "op=$1" size=1000 verify=1
	assert_error verify EBADMSG "round 1 " "offset $((500 - 52 - $3));"
}

check_provider() {
	local provider=$1 op cq
	unload
	use_provider "$provider"
	check "$provider: a server listens" on 2 serve "$provider"
	load >/dev/null
	check "$provider: write" moves_its_bytes half_rtt both 3000 op=write
	check "$provider: send" moves_its_bytes half_rtt both 3000 op=send
	check "$provider: read" moves_its_bytes rtt in 3000 op=read
	check "$provider: reg makes keys that work" registers_usable_keys
	check "$provider: reg is local" registers_without_the_link
	for op in write send; do
		check "$provider: $op bandwidth" streams out "op=$op"
	done
	check "$provider: read bandwidth" streams in op=read
	for op in write send read; do
		check "$provider: $op bandwidth both ways" streams both "op=$op" bidir=1
	done
	if [[ $provider == siw ]]; then
		check "siw: reads both ways get past the heartbeats" reads_cross_heartbeats qps=1
		check "siw: reads both ways get past the heartbeats of a load" reads_cross_heartbeats qps=2
	fi
	check "$provider: a list of sizes" measures_each_size 2,64,4k "2 64 4096"
	check "$provider: cq=direct" completions_go_through direct yield send
	for cq in softirq workqueue; do
		check "$provider: cq=$cq" completions_go_through "$cq" yield write
		check "$provider: cq=$cq poll=event" completions_go_through "$cq" event send
	done
	check "$provider: dev, ib_port, src_ip and tos" uses_source_and_class "$provider"
	((ALL)) || return 0
	# Under KASAN an emulated guest needs minutes for one round of the largest write.
	if [[ $KERNEL == kasan* ]]; then
		check "$provider: the largest size" reads_the_largest_size
	else
		check "$provider: size=all" measures_each_size all "$(for n in {1..23}; do echo $((1 << n)); done | xargs)" timeout=600
	fi
}

follow_guest_1
if wants_rxe; then
	check_provider rxe
	check "rxe: write_imm" moves_its_bytes half_rtt both 3000 op=write_imm
	check "rxe: write_imm bandwidth" streams out op=write_imm
	check "rxe: datagrams" moves_its_bytes half_rtt both 1000 op=send qp=ud
	check "rxe: size=all stops at a datagram's limit" measures_each_size all "2 4 8 16 32 64 128 256 512 1024" op=send qp=ud
	check "rxe: a datagram above the MTU is refused" is_refused EMSGSIZE "at most 1024 bytes" op=send qp=ud size=1025
	check "rxe: fetch_add" counts_up_the_servers_word fetch_add
	check "rxe: cmp_swap" counts_up_the_servers_word cmp_swap
	check "rxe: another device is refused" another_device_is_refused
	check "rxe: the slowest rounds are named" names_the_slowest_rounds
	check "rxe: lost packets show in the counters" counts_retransmits
fi
if has_siw; then
	check_provider siw
	check "siw: storage requests in flight have a key each" registers_for_requests_in_flight
	check "siw: fetch_add is refused" is_refused EOPNOTSUPP "no atomic" op=fetch_add
	check "siw: cmp_swap is refused" is_refused EOPNOTSUPP "no atomic" op=cmp_swap
	check "siw: write_imm is refused" is_refused EOPNOTSUPP immediate op=write_imm
	check "siw: datagrams are refused" is_refused EOPNOTSUPP datagrams op=send qp=ud
	check "siw: verify catches a corrupt write" verify_catches_corruption write 2 16
	check "siw: verify catches a corrupt send" verify_catches_corruption send 1 20
	check "siw: verify catches a corrupt read" verify_catches_corruption read 1 16
fi
check_nothing_is_left
