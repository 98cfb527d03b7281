#!/bin/bash
# Indexes all modules that the sandbox shows for $KERNEL_RELEASE, into the layer $OUT.
set -euo pipefail

depmod --outdir /tmp/index "$KERNEL_RELEASE"
mkdir -p "$OUT/usr/lib/modules/$KERNEL_RELEASE"
cp --remove-destination /tmp/index/lib/modules/"$KERNEL_RELEASE"/modules.* "$OUT/usr/lib/modules/$KERNEL_RELEASE"
