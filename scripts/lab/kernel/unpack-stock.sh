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

# Compilers lie apart from the root's, and come first on PATH.
tools=/opt/tools/usr
shopt -s nullglob
for package in "$WORK"/debs/tools/*.deb; do
	mkdir -p "$OUT"/{opt,usr/local/bin}
	dpkg-deb --extract "$package" "$OUT/opt/tools"
done
for tool in "$OUT$tools"/bin/{gcc-[0-9]*,rust[c]}; do
	wrapper=$OUT/usr/local/bin/${tool##*/}
	printf '#!/bin/sh\nLD_LIBRARY_PATH=%s exec %s "$@"\n' "$tools/lib:$tools/lib/x86_64-linux-gnu" "${tool#"$OUT"}" >"$wrapper"
	chmod +x "$wrapper"
done

modules=("$OUT"/usr/lib/modules/*)
release=${modules[0]##*/}
mkdir -p "$OUT/boot"
for file in vmlinuz config System.map; do
	if [[ -f ${modules[0]}/$file ]]; then
		cp --remove-destination "${modules[0]}/$file" "$OUT/boot/$file-$release"
	fi
done
