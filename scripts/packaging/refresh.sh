#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Has DKMS rebuild the module for each kernel whose ib_core is no longer the one it was built for.
# DKMS itself notices only another version of a stack that DKMS builds: not a prebuilt stack, nor a removed one.
set -eu
PATH=$PATH:/usr/sbin:/sbin

package=ib_rdma_lat/@VERSION@
cache=/var/cache/ib_rdma_lat

# refresh RELEASE
refresh() {
	choice=$(rdmalat stacks --choice --installed --kernel-release "$1") || return
	installed=$(echo "$choice" | sed -n 's/^build_id=//p')
	[ "$(modinfo -k "$1" -F ib_core_build_id ib_rdma_lat)" != "$installed" ] || return 0
	echo "ib_rdma_lat: the RDMA stack of kernel $1 has changed; rebuilding"
	dkms unbuild "$package" -k "$1" && dkms install "$package" -k "$1"
}

# Each folder is named RELEASE-HASH.
drop_cache_of_removed_kernels() {
	for metadata in "$cache"/*-*/; do
		release=$(basename "${metadata%-*}")
		[ -e "/lib/modules/$release/build" ] || rm -rf "$metadata" "${metadata%/}.lock"
	done
}

status=0
for release in $(dkms status "$package" | sed -n 's/^[^:]*, \([^,]*\), [^,:]*: installed.*/\1/p'); do
	[ -e "/lib/modules/$release/build" ] || continue
	refresh "$release" && continue
	echo "ib_rdma_lat: there is no module for the RDMA stack of kernel $release." \
		"Mend the above, then run: sudo dkms unbuild $package -k $release; sudo dkms install $package -k $release" >&2
	status=1
done
drop_cache_of_removed_kernels
exit "$status"
