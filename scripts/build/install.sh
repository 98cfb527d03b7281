#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# What `make install` and `make uninstall` run. It compiles nothing, so sudo needs no toolchain.
# shellcheck source-path=SCRIPTDIR
set -eu

. "$(dirname "$0")/kernel.sh"

install_module() {
	[ -f ib_rdma_lat.ko ] || die "there is no ib_rdma_lat.ko to install" "Run make first."
	grep -q -a -F "vermagic=$release " ib_rdma_lat.ko ||
		die "ib_rdma_lat.ko was not built for kernel $release" "Give make and make install the same KDIR=."
	staged=$(mktemp)
	trap 'rm -f "$staged"' EXIT
	cp ib_rdma_lat.ko "$staged"
	if [ -n "${SIGN_KEY:-}" ]; then
		hash=$(config MODULE_SIG_HASH)
		"$KDIR/scripts/sign-file" "${hash:-sha256}" "$SIGN_KEY" "${SIGN_CERT:-$SIGN_KEY}" "$staged" ||
			die "could not sign the module" "Give a private key in SIGN_KEY= and its certificate in SIGN_CERT=."
	fi
	install -D -m 644 "$staged" "$file" || die "cannot write $file" "Run: sudo make install"
	say "installed $file"
}

open_kernel
file=${DESTDIR:-}/lib/modules/$release/updates/ib_rdma_lat.ko
case $1 in
install) install_module ;;
uninstall) rm -f "$file" ;;
esac
# Whoever stages files in DESTDIR runs depmod where they end up.
[ -n "${DESTDIR:-}" ] || PATH=$PATH:/usr/sbin:/sbin depmod "$release"
