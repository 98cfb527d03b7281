#!/bin/bash
# lab: kernels= all=checked packages=git rdmalat=no
# The rdmalat that `cargo install --git` gives is the only one in this guest.
. /repo/tests/vm/lib.sh

measures() {
	assert_fails command -v rdmalat
	PATH=$FILES/installed/bin:$PATH
	rdmalat run --iters 10 --timeout 120 --out /tmp/run.json --html /tmp/run.html
	assert_eq "$(jq '.results[0].samples' /tmp/run.json)" 10 "the number of samples"
	grep -q 'Latency by percentile' /tmp/run.html
}

check "rdmalat from cargo install --git measures and reports" measures
