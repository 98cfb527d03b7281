#!/bin/sh
# apt.sh [PACKAGE...]: refreshes the root's package lists and installs the packages.
set -eu
export DEBIAN_FRONTEND=noninteractive

apt_get() {
	apt-get -q -y -o APT::Sandbox::User=root -o Acquire::Retries=5 -o Dpkg::Use-Pty=0 "$@"
}

apt_get update
[ $# -gt 0 ] || exit 0

# Mend what an interrupted run left half done.
if [ -n "$(dpkg --audit)$(ls /var/lib/dpkg/updates)" ]; then
	dpkg --configure --pending || true
	# shellcheck disable=SC2046 # one package a word
	apt_get install --fix-broken --reinstall --no-install-recommends \
		$(dpkg-query -W -f '${db:Status-Eflag} ${Package}\n' | sed -n 's/^reinstreq //p')
fi
apt_get install --no-install-recommends "$@"
apt_get clean
