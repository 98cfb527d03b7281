#!/bin/bash
# fetch.sh source|stock SERIES [SUITE]: downloads Debian's newest packages of a kernel series into
# $WORK/debs. Those of an older suite than the root's come with the compiler that their headers call.
set -euo pipefail
kind=$1 series=$2 suite=${3:-}

# Has apt see that suite alone, on the root's mirror. A suite past its support is no longer signed anew.
use_suite() {
	mkdir -p /tmp/apt/lists/partial
	sed -n -E "/^deb / { s/ [a-z]+ main.*/ $suite main/p; q; }" /etc/apt/sources.list >/tmp/apt/sources.list
	export APT_CONFIG=/tmp/apt/conf
	cat >"$APT_CONFIG" <<-END
		Dir { Etc { SourceList "/tmp/apt/sources.list"; SourceParts "-"; }; Cache "/tmp/apt"; };
		Dir::State { Lists "/tmp/apt/lists"; Status "/dev/null"; };
		Acquire::Check-Valid-Until "false";
	END
	apt_get update
}

apt_get() {
	apt-get -o APT::Sandbox::User=root -o Acquire::Retries=5 "$@"
}

newest_version() {
	apt-cache madison "$1" | awk '{ print $3 }' | sort -V | tail -n 1
}

stock_packages() {
	local release version package
	release=$(apt-cache pkgnames "linux-image-$series." |
		sed -En 's/^linux-image-([0-9.]+(\+deb|-)[0-9]+-amd64)$/\1/p' | sort -V | tail -n 1)
	[[ $release ]] || return 0
	version=$(newest_version "linux-image-$release")
	# Later series split the image into base, binary and modules.
	for package in linux-{image,base,binary,modules,headers}-"$release" \
		"linux-headers-${release%-amd64}-common" linux-kbuild-{"${release%-amd64}","$series"} "linux-source-$series"; do
		if apt-cache madison "$package" | grep -F " $version " >/dev/null; then
			echo "$package=$version"
		fi
	done
	[[ -z $suite ]] || apt-cache depends "linux-headers-$release" |
		sed -En 's/.*Depends: linux-compiler-gcc-([0-9]+)-x86$/gcc-\1\ncpp-\1\nlibgcc-\1-dev/p'
}

source_package() {
	local version
	version=$(newest_version "linux-source-$series")
	[[ -z $version ]] || echo "linux-source-$series=$version"
}

[[ -z $suite ]] || use_suite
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
apt_get download "${packages[@]}"
printf '%s\n' "${packages[@]}" >"$WORK/versions"
