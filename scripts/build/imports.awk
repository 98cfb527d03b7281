# SPDX-License-Identifier: GPL-2.0
# Prints each import of a module that the chosen stack would refuse. `part` names the input:
# the kernel's Module.symvers, the stack's, the module's .mod.c, and `nm -u` of the module.

function module_name(path) {
	sub(/.*\//, "", path)
	gsub(/-/, "_", path)
	return path
}

# An older modpost leaves out a CRC's leading zeros.
function digits(number) {
	sub(/^0x0*/, "", number)
	return number ""
}

part == "kernel" || part == "stack" {
	crc[$2] = $1
	owner[$2] = module_name($3)
}

part == "stack" {
	in_stack[$2] = 1
	replaced[owner[$2]] = 1
}

# The classic table has a CRC and a name on each line; the extended one lists CRCs, then names.
part == "recorded" {
	gsub(/[{},;"]|\\0/, " ")
	if (NF == 2 && $1 ~ /^0x/)
		recorded[$2] = $1
	else if (NF == 1 && $1 ~ /^0x/)
		extended[crcs++] = $1
	else if (NF == 1 && names < crcs)
		recorded[$1] = extended[names++]
}

part == "imports" && $2 in crc {
	dropped = owner[$2] in replaced && !($2 in in_stack)
	versioned = crc[$2] != "0x00000000"
	if (dropped || (versioned && digits(recorded[$2]) != digits(crc[$2])))
		print $2
}
