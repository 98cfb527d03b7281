#!/bin/bash
# Lays out Debian's kernel packages from $WORK/debs in $OUT, as dpkg would install them.
set -euo pipefail

printf '%s\0' "$WORK"/debs/*.deb | xargs -0 -P "$(nproc)" -I {} dpkg-deb --extract {} "$OUT"
rm -rf "${OUT:?}/usr/share"

modules=("$OUT"/usr/lib/modules/*)
release=${modules[0]##*/}
mkdir -p "$OUT/boot"
for file in vmlinuz config System.map; do
	if [[ -f ${modules[0]}/$file ]]; then
		cp --remove-destination "${modules[0]}/$file" "$OUT/boot/$file-$release"
	fi
done
