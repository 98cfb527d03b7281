#!/bin/sh
# make-root.sh SUITE DIR [MIRROR]: makes a minimal Debian root whose files belong to the caller.
# Runs on the host. $SUDO is set where mmdebstrap cannot work unprivileged.
set -eu
suite=$1 dir=$2
shift 2

# The root of an unprivileged mmdebstrap belongs to other user ids, so it travels as an archive.
${SUDO:-} env TMPDIR=/var/tmp http_proxy="${http_proxy:-}" https_proxy="${https_proxy:-}" no_proxy="${no_proxy:-}" \
	mmdebstrap --variant=apt --include=ca-certificates,fakeroot \
	--dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' \
	--dpkgopt='path-exclude=/usr/share/locale/*/*' --format=tar "$suite" - "$@" >"$dir.tar"
mkdir "$dir"
tar -xf "$dir.tar" -C "$dir" --no-same-owner --preserve-permissions --exclude='./dev/*'
rm "$dir.tar"

sed -n "/ $suite main/ { s/ $suite main/ $suite-backports main/p; q; }" "$dir/etc/apt/sources.list" \
	>"$dir/etc/apt/sources.list.d/backports.list"
# Packages must not start their daemons.
printf '#!/bin/sh\nexit 101\n' >"$dir/usr/sbin/policy-rc.d"
chmod +x "$dir/usr/sbin/policy-rc.d"
touch "$dir/etc/hosts" "$dir/etc/resolv.conf"
