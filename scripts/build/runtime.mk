# SPDX-License-Identifier: GPL-2.0
#
# Kbuild's part for our own runtime: compiles the crate, with what it uses of `core` and `alloc`,
# into one object. runtime.sh has left those two in RUNTIME_DIR, beside the flags for this kernel.

ib_rdma_lat-y += bindings/entry.o
ccflags-y += -DOWN_RUNTIME

own_features := allocator_api,core_intrinsics,vec_push_within_capacity
own_options := CONFIG_FAULT_INJECTION CONFIG_INFINIBAND CONFIG_MODVERSIONS
own_flags = @$(RUNTIME_DIR)/flags -L$(RUNTIME_DIR) --edition=2021 --crate-type=staticlib -Clto=fat \
	-Zcrate-attr=no_std '-Zcrate-attr=feature($(own_features))' -Astable-features -Ainternal-features \
	--cfg=own_runtime $(foreach name,$(own_options),$(if $($(name)),--cfg=$(name) '--cfg=$(name)="$($(name))"')) $(KRUSTFLAGS)

# ld takes the object out of the archive, and adds section symbols, which the objtool of RHEL 8 needs.
# An older objtool would take Rust's nameless constants in .rodata for jump tables, of which we have none.
# Nothing reads the list of padded functions, and ld refuses to join LLVM's with an older gcc's.
# cmd_objtool has a `;` before it, after it or not at all, and is empty where objtool waits for the
# linked module.
quiet_cmd_own_rustc = RUSTC [M] $@
      cmd_own_rustc = RUSTC_BOOTSTRAP=1 $(if $(filter 1,$(CLIPPY)),$(CLIPPY_DRIVER),$(RUSTC)) $(own_flags) \
		-o $(generated)/libcrate.a $(src)/src/ib_rdma_lat_main.rs; \
	$(LD) $(KBUILD_LDFLAGS) -r -u ib_rdma_lat_load -o $@ $(generated)/libcrate.a; \
	$(OBJCOPY) --rename-section .rodata=.rust_rodata --remove-section '*__patchable_function_entries' $@; \
	$(or $(strip $(subst ;,,$(cmd_objtool))),:)

$(obj)/src/ib_rdma_lat_main.o: objtool_o = $@
$(obj)/src/ib_rdma_lat_main.o: $(shell find $(src)/src -name '*.rs') FORCE
	$(call if_changed,own_rustc)
