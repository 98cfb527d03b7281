# shellcheck shell=bash
# Failing allocations, with the kernel's failslab, fail_page_alloc and fail-nth.

DEBUG=/sys/kernel/debug
# How far up the stack the kernel looks for the module.
FRAMES=32

# configure KIND FILE=VALUE...
configure() {
	local pair
	for pair in "${@:2}"; do echo "${pair#*=}" >"$DEBUG/$1/${pair%%=*}"; done
}

# confine_to START END: only an allocation with this code on its stack can fail.
confine_to() {
	local kind
	for kind in failslab fail_page_alloc; do
		configure "$kind" verbose=0 ignore-gfp-wait=N "stacktrace-depth=$FRAMES" "require-start=$1" "require-end=$2"
	done
	configure fail_page_alloc min-order=0 ignore-gfp-highmem=N
}

# find_code MODULE: sets $START and $END to where its code is loaded.
find_code() {
	local length
	START=$(awk -v name="$1" '$1 == name { print $6 }' /proc/modules)
	length=$(size -A "$(modinfo -n "$1")" | awk '$1 ~ /^\.text/ { sum += $2 } END { print sum }')
	printf -v END 0x%x $((START + length))
}

# siw's own allocations are spared: a client that fails as it connects is a port scan to the listener.
confine_to_the_module() {
	local kind
	find_code ib_rdma_lat
	confine_to "$START" "$END"
	[[ $PROVIDER == siw ]] || return 0
	find_code siw
	for kind in failslab fail_page_alloc; do configure "$kind" "reject-start=$START" "reject-end=$END"; done
}

has_struck() {
	local times
	read -r times <"$DEBUG/$KIND/times"
	((times == 0))
}

# The module allocates on threads of its own, where fail-nth does not reach. But `interval` counts
# allocations, and stops counting once `times` is used up: so after a failure, the count is known.
# kmemleak's record of an allocation is one too, whose failure harms nothing.
arm_allocation() {
	local count
	read -r count <"$DEBUG/$KIND/interval"
	configure "$KIND" "interval=$((count + $1))" times=1 probability=100
}

disarm_allocation() {
	if has_struck; then return 0; fi
	configure "$KIND" probability=0
	return 1
}

# until_harmed COMMAND...: the command takes the chosen turns, and counts in $HARMED those that did harm.
# Most failed allocations do none, and their numbers shift from run to run. So a share of the turns
# can miss every harmful one, and then the next share is taken.
until_harmed() {
	local share
	for ((share = 0; share < STEP; share++)); do
		"$@"
		((HARMED == 0)) || return 0
		FIRST=$((FIRST % STEP + 1))
	done
	fail "no failed allocation did any harm"
}

# allocations_fail KIND STRIDE OPTION...
allocations_fail() {
	KIND=$1
	trap 'configure "$KIND" probability=0' EXIT
	confine_to_the_module
	choose_turns "$2"
	until_harmed sweep_allocations "${@:3}"
}

sweep_allocations() {
	# Bring the count to a known value: that which the last sweep was waiting for, or a first one.
	if [[ $(<"$DEBUG/$KIND/interval") == 1 ]]; then configure "$KIND" interval=2; fi
	configure "$KIND" times=1 probability=100
	until has_struck; do
		try_a_run "$@"
		close "$SERVER"
	done
	sweep arm_allocation disarm_allocation "$@"
}

# own_allocations_fail COMMAND...: with the ends that this sets. It leaves out what the stack allocates
# deep inside a call, which is the same in every kind of run.
own_allocations_fail() {
	"$@"
	FRAMES=8
	allocations_fail failslab 37 "${TEST[@]}"
}

insmod_with_fail_nth() (
	echo "$1" >/proc/self/fail-nth
	exec insmod "$KO" role=server
)

# Here it is insmod that allocates. The range is that of all modules, which leaves out the loader.
loading_fails() {
	KIND=failslab
	confine_to 0xffffffffa0000000 0xffffffffff000000
	choose_turns 13
	until_harmed sweep_loads
}

sweep_loads() {
	local turn
	HARMED=0
	unload
	for ((turn = FIRST; ; turn += STEP)); do
		forget_log
		configure failslab times=1
		configure fail_page_alloc times=1
		capture insmod_with_fail_nth "$turn"
		has_struck || KIND=fail_page_alloc has_struck || break
		if ((STATUS == 0)); then
			assert_measures "${CLIENT[@]}"
			unload
			continue
		fi
		HARMED=$((HARMED + 1))
		assert_contains "$OUTPUT" "Cannot allocate memory"
		take_log
		assert_error setup ENOMEM
		assert_fails is_loaded
	done
	assert_status 0
}
