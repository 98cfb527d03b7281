#!/bin/bash
# rdmalat doctor on Debian's kernel with all its modules, beside depmod on the same tree.
set -euo pipefail
. /repo/scripts/lab/bench/common.sh

# A finding is a result too, so only status 2 is a failure.
doctor() {
	rdmalat doctor --kernel-release "$KERNEL_RELEASE" "$@" >/dev/null || (($? == 1))
}

index() {
	depmod -n "$KERNEL_RELEASE" >/dev/null
}

ours() {
	timed doctor
	OURS=$WALL
}

theirs() {
	timed index
	THEIRS=$WALL
}

round() {
	timed doctor rpcrdma
	figure "one module, against half a second" ms "$WALL" 500 ..1
	in_turn ours theirs
	figure "the whole machine, against depmod -n" ms "$OURS" "$THEIRS" ..1
}

each_round round
