# shellcheck shell=bash
# What the Rust compiler generated, for the guest to judge by its kernel's configuration.
objdump --disassemble --reloc --no-show-raw-insn "/lab/module/$KERNEL/tree/src/ib_rdma_lat_main.o" >code
count() {
	echo "$1=$(grep -c -P "$2" code)"
}
{
	count functions '^[0-9a-f]+ <_R'
	count vector_registers '%([xyz]?mm[0-9]|st\b)'
	count returns '\tret'
	count return_thunks '__x86_return_thunk'
	count indirect_branches '\t(notrack )?(call|jmp) +\*'
	count retpolines '__x86_indirect_thunk'
	count landing_pads '\tendbr64'
	count traps '\tint3'
	count frames '\tmov +%rsp,%rbp'
	echo "paddings=$(nm "$KO" | grep -c ' __pfx__R')"
} | paste -s -d ' ' >counts
