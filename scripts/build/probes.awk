# SPDX-License-Identifier: GPL-2.0
# Reads the compiler's errors and then bindings/probes/api.c, and defines PROBED_NAME for each probe
# whose line no error names.

FILENAME !~ /api\.c$/ {
	if (match($0, /probes\/api\.c:[0-9]+:[0-9]+:/)) {
		split(substr($0, RSTART), place, ":")
		failed[place[2]] = 1
	}
	next
}

/^PROBE\(/ && !(FNR in failed) {
	split($0, words, /[(,]/)
	print "#define PROBED_" words[2]
}
