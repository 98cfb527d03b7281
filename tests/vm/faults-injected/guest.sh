#!/bin/bash
# Every call into the RDMA stack fails in turn, and so does every allocation made by or for the module.
# In a share, only every so many do, from where the seed says.
# lab: kernels=checked all=checked-own,kasan-own rdmalat=no deadline=10800
. /repo/tests/vm/lib.sh
. /repo/tests/vm/lib/faults.sh
. /repo/tests/vm/faults-injected/sweep.sh
. /repo/tests/vm/faults-injected/calls.sh
. /repo/tests/vm/faults-injected/allocations.sh

load
for PROVIDER in rxe siw; do
	use_provider "$PROVIDER"
	check "$PROVIDER: calls fail in turn" connected_calls_fail
	check "$PROVIDER: calls fail in turn, in a loopback" loopback_calls_fail
	check "$PROVIDER: calls fail in turn, in a refusal" refusal_calls_fail
	check "$PROVIDER: calls fail in turn, with perftest_cm" perftest_calls_fail perftest_cm rdma_accept
	check "$PROVIDER: slab allocations fail in turn" allocations_fail failslab 41 op=send poll=event
	check "$PROVIDER: page allocations fail in turn" allocations_fail fail_page_alloc 5 op=read size=9k
done
PROVIDER=rxe
use_provider rxe
check "rxe: calls fail in turn, with datagrams" datagram_calls_fail
check "rxe: calls fail in turn, with perftest over TCP" perftest_calls_fail perftest kernel_{bind,listen} sock_create_kern
check "rxe: own allocations fail in turn, in a loopback" own_allocations_fail use_loopback
check "rxe: own allocations fail in turn, with perftest_cm" own_allocations_fail use_perftest perftest_cm
check "rxe: own allocations fail in turn, with perftest over TCP" own_allocations_fail use_perftest perftest
check "calls fail in turn while loading" loading_calls_fail
check "allocations fail in turn while loading" loading_fails
if tries_every_fault && [[ -z ${CASE_FILTER:-} ]]; then check "every call has failed" every_call_has_failed; fi
CASE_FILTER='' check_nothing_is_left
