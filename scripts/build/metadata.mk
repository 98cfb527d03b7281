# SPDX-License-Identifier: GPL-2.0
#
# Read after the kernel's top Makefile. `make prepare` would do too, but it first rebuilds tools and
# generated headers that the headers package already has.

# The objects are thrown away, so nothing needs to inspect them.
skip-object-tools := cmd_objtool= cmd_gen_objtooldep= cmd_gendwarfksyms= OBJCOPY=true

.PHONY: rust-metadata
rust-metadata:
ifdef CONFIG_X86
	$(Q)$(MAKE) $(build)=scripts scripts/target.json
endif
	$(Q)$(MAKE) $(build)=rust $(skip-object-tools) rust/kernel.o
