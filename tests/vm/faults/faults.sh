# shellcheck shell=bash
# Causing each fault from guest 1, and taking it back.

# shellcheck disable=SC2034 # for guest.sh
FAULTS=(rmmod ctrl-c kill peer-rmmod peer-kill peer-freeze peer-reboot link-down address-removed device-removed cpu-offline)

is_unloading() {
	! is_loaded || [[ $(cat /sys/module/ib_rdma_lat/initstate 2>/dev/null) != live ]]
}

# stop_job HOW: does not wait, since the job may be held.
stop_job() {
	case $1 in
	rmmod) spawn rmmod ib_rdma_lat ;;
	ctrl-c) signal_job INT ;;
	kill) signal_job KILL ;;
	esac
}

stop_and_release() {
	stop_job "$1"
	[[ $1 != rmmod ]] || eventually 120 is_unloading
	nap 0.2
	release
}

cause_fault() {
	case $FAULT in
	rmmod | ctrl-c | kill) stop_job "$FAULT" ;;
	peer-rmmod) on 2 stop_and_release rmmod ;;
	# In the teardown, the peer may have ended by itself.
	peer-kill) on 2 stop_and_release kill || cannot_run "the peer could not be killed" ;;
	peer-freeze) freeze 2 ;;
	peer-reboot) reset_guest 2 ;;
	link-down) ip link set eth0 down ;;
	address-removed) ip address delete 192.0.2.1/24 dev eth0 ;;
	device-removed)
		rdma link delete "${PROVIDER}0" &
		REMOVAL=$!
		# The core hides the device before it calls its clients.
		eventually 120 device_is_hidden
		;;
	cpu-offline) echo 0 >/sys/devices/system/cpu/cpu1/online ;;
	esac
}

device_is_hidden() {
	[[ $(rdma link show) != *"${PROVIDER}0"* ]]
}

undo_fault() {
	case $FAULT in
	peer-freeze) thaw 2 ;;
	peer-reboot) on 2 use_provider "$PROVIDER" ;;
	link-down) ip link set eth0 up ;;
	address-removed) ip address add 192.0.2.1/24 dev eth0 ;;
	device-removed)
		wait "$REMOVAL"
		use_provider "$PROVIDER"
		DEVICE_IS_NEW=1
		;;
	cpu-offline) echo 1 >/sys/devices/system/cpu/cpu1/online ;;
	esac
	[[ $PROVIDER == rxe ]] || return 0
	if has_lost_its_management_qp; then
		echo "rxe's management queue pair has failed; making the device anew"
		rdma link delete rxe0
		use_provider rxe
		DEVICE_IS_NEW=1
	fi
	eventually 120 has_its_gid
}

# deafen PROTOCOL: this guest hears no frames of it.
deafen() {
	tc -batch - <<-END
		qdisc add dev eth0 ingress
		filter add dev eth0 ingress protocol $1 u32 match u32 0 0 action drop
	END
	DEAF=1
}

hear() {
	((DEAF == 0)) || tc qdisc delete dev eth0 ingress
	DEAF=0
}
