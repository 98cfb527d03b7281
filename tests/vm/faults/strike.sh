# shellcheck shell=bash
# One case: $FAULT strikes guest 1 in one phase of a run. Source it after lib.sh.
. /repo/tests/vm/lib/faults.sh
. /repo/tests/vm/faults/jobs.sh
. /repo/tests/vm/faults/faults.sh

TIMEOUT=5
TESTS=("op=write" "op=send poll=event" "op=read cq=workqueue" "op=write test=bw size=4k depth=16 bidir=1" "op=send verify=1 size=9k")

# Sets STAGE, and the calls at which this end or the peer must wait so that the phase lasts.
plan_phase() {
	OWN_HOLD='' PEER_HOLD='' UNHEARD='' LENGTH=duration=3000
	case $ROLE:$PHASE in
	client:resolving) STAGE=resolve UNHEARD=arp ;;
	client:dialling) STAGE='connect|resolve' UNHEARD=ip ;;
	client:connecting) STAGE='connect|handshake|resolve' PEER_HOLD=rdma_accept ;;
	server:connecting) STAGE='connect|handshake' OWN_HOLD=rdma_accept ;;
	*:handshake) STAGE=handshake PEER_HOLD=ib_map_mr_sg ;;
	*:measuring) STAGE=measure ;;
	*:teardown) STAGE='' OWN_HOLD=ib_modify_qp LENGTH=iters=3 ;;
	esac
}

# Sets how the run is started, and the errnos that fit.
# A fault that must be noticed gets a timeout too long to stand in for that.
plan_fault() {
	OWN_WAY=file PEER_WAY=file PATIENCE=600
	case $FAULT:$PHASE in
	rmmod:*) ERRNO=EINTR OWN_WAY=module ;;
	ctrl-c:* | kill:*) ERRNO=EINTR ;;
	peer-rmmod:* | peer-kill:*) ERRNO='ECONNRESET|ECONNREFUSED' ;;
	cpu-offline:*) ERRNO=ENXIO ;;
	device-removed:resolving) ERRNO=EHOSTUNREACH PATIENCE=$TIMEOUT ;;
	device-removed:*) ERRNO=ENODEV ;;
	*) ERRNO='ETIMEDOUT|ECONNRESET|ECONNREFUSED|EHOSTUNREACH|ENETUNREACH|EADDRNOTAVAIL|ENODEV|ENETDOWN|EIO' PATIENCE=$TIMEOUT ;;
	esac
	[[ $ROLE:$PHASE:$FAULT != server:connecting:@(link-down|address-removed) ]] || ERRNO+='|EINVAL'
	[[ $FAULT:$ROLE != ctrl-c:client ]] || OWN_WAY=insmod
	[[ $FAULT != peer-rmmod ]] || PEER_WAY=module
}

# Only siw dials, which is its TCP connect. A run has no peer before that is through, and looks at its CPU only
# once it is connected.
applies() {
	[[ $PROVIDER:$PHASE != rxe:dialling && $PHASE:$FAULT != @(resolving|dialling):peer-* ]] &&
		[[ $ROLE:$PHASE:$FAULT != client:@(resolving|dialling|connecting):cpu-offline ]]
}

asks_for_the_peer() {
	[[ $(ip neighbour show 192.0.2.2) == *INCOMPLETE* ]]
}

has_sent_a_syn() {
	[[ $(</proc/net/tcp) == *" 020200C0:4853 02 "* ]]
}

reach_phase() {
	local test own=("timeout=$PATIENCE")
	[[ $FAULT != cpu-offline ]] || own+=(cpu=1)
	pick "$NAME" ${#TESTS[@]}
	read -r -a test <<<"${TESTS[REPLY]} $LENGTH"
	if [[ $ROLE == client ]]; then
		on 2 start_job "$PEER_WAY" "$PEER_HOLD" role=server "dev=${PROVIDER}0" timeout=600
		[[ -z $UNHEARD ]] || deafen "$UNHEARD"
		[[ $UNHEARD != arp ]] || ip neighbour flush dev eth0
		start_job "$OWN_WAY" "$OWN_HOLD" role=client server_ip=192.0.2.2 "${own[@]}" "${test[@]}"
	else
		start_job "$OWN_WAY" "$OWN_HOLD" role=server "dev=${PROVIDER}0" server_ip=192.0.2.1 "${own[@]}"
		on 2 start_job "$PEER_WAY" "$PEER_HOLD" role=client server_ip=192.0.2.1 timeout=600 "${test[@]}"
	fi
	if [[ -n $OWN_HOLD ]]; then
		await_logged "^notice held=$OWN_HOLD|^error "
	elif [[ -n $PEER_HOLD ]]; then
		on 2 await_peer_held
	elif [[ $UNHEARD == arp ]]; then
		eventually 120 unless_over asks_for_the_peer
	elif [[ $UNHEARD == ip ]]; then
		eventually 120 unless_over has_sent_a_syn
	else
		eth0_counter rx_packets
		eventually 120 unless_over has_received $((REPLY + 100))
	fi
	if is_over; then cannot_run "the run ended before the fault: $LOG"; fi
}

await_peer_held() {
	LOG=
	await_logged '^notice held=|^error '
}

is_over() {
	take_log
	[[ $LOG == *"error "* ]]
}

unless_over() {
	is_over || "$@"
}

strike() {
	CAUSED=1
	cause_fault
	if [[ -n $OWN_HOLD ]]; then
		[[ $FAULT != rmmod ]] || eventually 120 is_unloading
		nap 0.2
		release
	fi

	if [[ $ROLE == client || $ERRNO == EINTR ]]; then await_job; fi
	case $ROLE:$PHASE in
	client:teardown) await_logged '^result ' ;;
	server:teardown) await_logged '^served ' ;;
	client:*) await_logged '^error ' ;;
	server:*) await_logged '^error .* peer=192\.0\.2\.2' ;;
	esac
	echo "$LINE"
	if [[ $PROVIDER:$PEER_HOLD:$PATIENCE == siw:rdma_accept:600 && $LINE == *errno=ETIMEDOUT* ]]; then
		cannot_run "siw gave up before the peer had stopped"
	fi
	[[ -z $STAGE ]] || assert_matches "$LINE" "^error stage=($STAGE) errno=($ERRNO) run=[0-9]+ msg=\".+\""
	[[ $FAULT != rmmod ]] || assert_fails is_loaded
}

recover() {
	release
	hear
	((CAUSED == 0)) || undo_fault
	CAUSED=0
}

clean_up() {
	recover
	end_job
	on 2 end_job
}

# serve_afresh PROVIDER
serve_afresh() {
	end_job
	start_job file '' role=server "dev=${1}0" timeout=600
}

# measure_afresh ADDRESS
measure_afresh() {
	end_job
	is_loaded || insmod "$KO"
	assert_measures role=client "server_ip=$1"
}

# A server that was not stopped must itself serve the next client.
next_run_works() {
	if [[ $ROLE == client ]]; then
		on 2 serve_afresh "$PROVIDER"
		measure_afresh 192.0.2.2
		return
	fi
	if [[ $ERRNO == EINTR ]]; then
		serve_afresh "$PROVIDER"
	elif ((DEVICE_IS_NEW)); then
		await_logged '^error stage=listen errno=ENODEV '
		LOG=${LOG#*stage=listen}
		await_logged '^listening '
	fi
	on 2 measure_afresh 192.0.2.1
}

survives() {
	CAUSED=0 DEAF=0 DEVICE_IS_NEW=0
	trap clean_up EXIT
	plan_phase
	plan_fault
	everywhere use_provider "$PROVIDER"
	reach_phase
	strike
	recover
	next_run_works
	end_job
	assert_no_rdma_resources
}

# try_at PROVIDER ROLE:PHASE: fails if $FAULT has no meaning there.
try_at() {
	PROVIDER=$1 ROLE=${2%:*} PHASE=${2#*:}
	NAME="$PROVIDER $ROLE $PHASE: $FAULT"
	applies
}
