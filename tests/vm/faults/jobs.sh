# shellcheck shell=bash
# A guest's one run in the background, and the process that stands for it.

# start_job WAY HELD_CALL OPTION...: WAY is `module` (insmod returns), `insmod` (it waits) or `file`.
start_job() {
	local way=$1 held=$2
	shift 2
	forget_log
	[[ $way == file ]] || unload
	case $way in
	module) insmod "$KO" ${held:+"hold_call=$held"} background=1 "$@" ;;
	insmod) spawn insmod "$KO" ${held:+"hold_call=$held"} "$@" ;;
	file)
		is_loaded || insmod "$KO"
		release
		[[ -z $held ]] || hold "$held"
		start_run "$@"
		spawn cat <&"$RUN"
		exec {RUN}>&-
		;;
	esac
	echo "$way" >/tmp/job.way
	[[ $1 != role=server ]] || await_logged '^listening '
}

# The shell would have a process in the background ignore Ctrl-C.
spawn() {
	env --default-signal=INT "$@" <&0 >/dev/null 2>&1 &
	echo $! >/tmp/job.pid
}

# signal_job SIGNAL
signal_job() {
	kill "-$1" "$(</tmp/job.pid)"
}

job_has_ended() {
	[[ ! -s /tmp/job.pid || ! -d /proc/$(</tmp/job.pid) ]]
}

await_job() {
	eventually 120 job_has_ended
	: >/tmp/job.pid
}

release() {
	[[ ! -e $KNOBS/hold_call ]] || hold 2>/dev/null || true
}

end_job() {
	release
	job_has_ended || signal_job KILL 2>/dev/null || true
	await_job
	[[ ! -s /tmp/job.way || $(</tmp/job.way) != module ]] || unload
	: >/tmp/job.way
}
