# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# What the packaging scripts share.

umask 022
packaging=$(dirname "$(realpath "$0")")
repo=${packaging%/scripts/packaging}
version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$repo/Cargo.toml")

# fill_in TEMPLATE FILE
fill_in() {
	sed "s/@VERSION@/$version/g" "$1" >"$2"
	[ ! -x "$1" ] || chmod 755 "$2"
}
