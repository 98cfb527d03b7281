#!/bin/bash
# fetch.sh source|stock SERIES: downloads Debian's newest packages of a kernel series into $WORK/debs.
set -euo pipefail
kind=$1 series=$2

newest_version() {
	apt-cache madison "$1" | awk '{ print $3 }' | sort -V | tail -n 1
}

stock_packages() {
	local release version package
	release=$(apt-cache pkgnames "linux-image-$series." |
		sed -En 's/^linux-image-([0-9.]+\+deb[0-9]+-amd64)$/\1/p' | sort -V | tail -n 1)
	[[ $release ]] || return 0
	version=$(newest_version "linux-image-$release")
	# Later series split the image into base, binary and modules.
	for package in linux-{image,base,binary,modules,headers}-"$release" \
		"linux-headers-${release%-amd64}-common" "linux-kbuild-${release%-amd64}" "linux-source-$series"; do
		if apt-cache madison "$package" | grep -F " $version " >/dev/null; then
			echo "$package=$version"
		fi
	done
}

source_package() {
	local version
	version=$(newest_version "linux-source-$series")
	[[ -z $version ]] || echo "linux-source-$series=$version"
}

case $kind in
source) mapfile -t packages < <(source_package) ;;
stock) mapfile -t packages < <(stock_packages) ;;
esac
if ((${#packages[@]} == 0)); then
	echo "Debian's archive has no $kind package of Linux $series" >&2
	exit 1
fi

rm -rf "$WORK/debs"
mkdir "$WORK/debs"
cd "$WORK/debs"
apt-get -o APT::Sandbox::User=root -o Acquire::Retries=5 download "${packages[@]}"
printf '%s\n' "${packages[@]}" >"$WORK/versions"
