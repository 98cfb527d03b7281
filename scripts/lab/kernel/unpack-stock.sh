#!/bin/bash
# Lays out Debian's kernel packages from $WORK/debs in $OUT, as dpkg would install them.
set -euo pipefail

# Before Debian 13 packages unpack to /lib, which is a link in the root.
mkdir -p "$OUT/usr/lib"
ln -sfn usr/lib "$OUT/lib"
# shellcheck disable=SC2016 # The inner shell expands it.
printf '%s\0' "$WORK"/debs/*.deb | xargs -0 -P "$(nproc)" -n 1 \
	bash -o pipefail -c 'dpkg-deb --fsys-tarfile "$1" | tar -x --keep-directory-symlink --no-same-owner -C "$OUT"' unpack
rm -rf "${OUT:?}/usr/share"

modules=("$OUT"/usr/lib/modules/*)
release=${modules[0]##*/}
mkdir -p "$OUT/boot"
for file in vmlinuz config System.map; do
	if [[ -f ${modules[0]}/$file ]]; then
		cp --remove-destination "${modules[0]}/$file" "$OUT/boot/$file-$release"
	fi
done
