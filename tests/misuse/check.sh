#!/bin/bash
# Compiles a copy of the module with cases.rs in it, and compares the errors with those marked there.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT

tar -c -C "$here/../.." --exclude='.*' --exclude='*.o' Kbuild Makefile bindings scripts/build src | tar -x -C "$tree"
cp "$here/cases.rs" "$tree/src/misuse.rs"
echo 'mod misuse;' >>"$tree/src/ib_rdma_lat_main.rs"
if make -C "$tree" -j"$(nproc)" KDIR="$KDIR" STACK=inbox KRUSTFLAGS=--error-format=short >"$tree/log" 2>&1; then
	echo "the misuses compile" >&2
	exit 1
fi

awk '/; \/\/~ E/ { print "misuse.rs", NR, $NF }' "$here/cases.rs" >"$tree/marked"
sed -En 's/^(.*\/)?([^/:]+):([0-9]+):[0-9]+: error(\[([^]]*)\])?.*/\2 \3 \5/p' "$tree/log" | sort -n -k 2 | uniq >"$tree/given"
diff --label marked --label given -u "$tree/marked" "$tree/given" || {
	cat "$tree/log"
	exit 1
}
