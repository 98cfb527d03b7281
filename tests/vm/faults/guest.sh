#!/bin/bash
# Each fault strikes guest 1 in each phase of a run, as client and as server, on rxe and siw.
# The run must end with a fitting error, leave nothing behind, and the next must work.
#
# In a share, each fault but the reboot strikes once, where the seed says.
# With napi_tx, a link that goes down can keep packets that hold a queue pair of rxe's (docs/safety.md).
# lab: guests=2 cpus.2=1 kernels=checked all=kasan,checked-own rdmalat=no deadline=10800 append=virtio_net.napi_tx=0
. /repo/tests/vm/lib.sh
. /repo/tests/vm/faults/strike.sh

MOMENTS=(client:{resolving,dialling,connecting,handshake,measuring,teardown} server:{connecting,handshake,measuring,teardown})

check_every_moment() {
	local provider moment
	for provider in rxe siw; do
		for moment in "${MOMENTS[@]}"; do
			for FAULT in "${FAULTS[@]}"; do
				if try_at "$provider" "$moment"; then check "$NAME" survives; fi
			done
		done
	done
}

check_a_share() {
	local providers=(rxe siw) side index draw
	for side in 0 1; do
		for index in "${!FAULTS[@]}"; do
			FAULT=${FAULTS[index]} draw=0
			[[ $FAULT != peer-reboot && $(((index + SEED) % 2)) == "$side" ]] || continue
			until pick "$FAULT $draw" ${#MOMENTS[@]} && try_at "${providers[side]}" "${MOMENTS[REPLY]}"; do
				draw=$((draw + 1))
			done
			check "$NAME" survives
		done
	done
}

follow_guest_1
if tries_every_fault; then check_every_moment; else check_a_share; fi
CASE_FILTER='' check_nothing_is_left
