# shellcheck shell=bash
# Compiling is too slow in a guest, so the builds run here and the guest judges what they left.

tree=/usr/src/ofa_kernel-dkms/x86_64/$KERNEL_RELEASE

# record NAME COMMAND...: keeps the command's output and exit status.
record() {
	local status=0
	"${@:2}" >"$1.output" 2>&1 || status=$?
	echo "$status" >"$1.status"
}

# record_make NAME FOLDER VARIABLE...: also keeps the module as NAME.ko, if make leaves one.
record_make() {
	mkdir -p "$2/scripts"
	cp -a /repo/{Makefile,Kbuild,bindings,src} "$2"
	cp -a /repo/scripts/build "$2/scripts"
	record "$1" make -C "$2" -j2 "${@:3}"
	rm -f "$1.ko"
	[[ ! -f $2/ib_rdma_lat.ko ]] || cp "$2/ib_rdma_lat.ko" "$1.ko"
}

# client NAME [LINE...]: a copy of the client, with more lines in its Makefile.
client() {
	cp -a -T "$SCENARIO/client" "$1"
	printf '%s\n' "${@:2}" >>"$1/Makefile"
}

record_build() {
	record "$1" rdmalat build "$1" --kernel-release "$KERNEL_RELEASE" "${@:2}"
}

record_make bare live
# These three compile alike, so they can share a folder.
record_make vendor-crcs inbox STACK=inbox KBUILD_EXTRA_SYMBOLS="$tree/Module.symvers" IB_CORE_BUILD_ID=
record_make inbox-headers inbox STACK="$tree" STACK_CFLAGS= IB_CORE_BUILD_ID=
record_make inbox inbox STACK=inbox IB_CORE_BUILD_ID=
record_make decoy inbox STACK=/usr/src/ofa_kernel-0.0

cp -a -T /kernel/src/net/sunrpc/xprtrdma rpcrdma
record_build rpcrdma -- -j2

client plain
record_build plain --json
client stale-symvers 'KBUILD_EXTRA_SYMBOLS = /usr/src/ofa_kernel/default/Module.symvers'
record_build stale-symvers
client stale-headers 'NOSTDINC_FLAGS += -I/usr/src/ofa_kernel/default/include'
record_build stale-headers

mapfile -t variables < <(rdmalat stacks --kbuild --kernel-release "$KERNEL_RELEASE")
client pasted "${variables[@]}"
record pasted make -C "$KDIR" M="$PWD/pasted"
client command-line
record command-line make -C "$KDIR" M="$PWD/command-line" "${variables[@]}"
client by-hand "KBUILD_EXTRA_SYMBOLS = $tree/Module.symvers" "ccflags-y = -I$tree/include"
record by-hand make -C "$KDIR" M="$PWD/by-hand"
