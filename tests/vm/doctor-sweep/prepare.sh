# shellcheck shell=bash
# Reading thousands of modules is too slow in a guest, so the sweep runs here.

rdmalat doctor --json --kernel-release "$KERNEL_RELEASE" "/lib/modules/$KERNEL_RELEASE/kernel" >modules.json || true

dpkg --listfiles perftest rdma-core ibverbs-utils ibverbs-providers rdmacm-utils libibverbs1 librdmacm1t64 |
	while IFS= read -r file; do
		if [[ -f $file && ! -L $file ]] && cmp --silent --bytes=4 "$file" /bin/sh; then echo "$file"; fi
	done >programs
xargs rdmalat doctor --json <programs >programs.json || true
