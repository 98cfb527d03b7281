// SPDX-License-Identifier: GPL-2.0
/*
 * A plugin for QEMU: an emulated x86 CPU gives up the host's processor at each `pause`, as it would under KVM.
 * On a busy host it otherwise spins through its whole time slice, waiting for a CPU that is not running.
 */
#include <sched.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Debian does not ship qemu-plugin.h. QEMU refuses a version whose calls differ from these. */
const int qemu_plugin_version = 4;

struct block;
struct instruction;
enum access { NO_REGISTERS };

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*call)(uint64_t, struct block *));
size_t qemu_plugin_tb_n_insns(const struct block *block);
struct instruction *qemu_plugin_tb_get_insn(const struct block *block, size_t index);
size_t qemu_plugin_insn_data(const struct instruction *instruction, void *bytes, size_t length);
void qemu_plugin_register_vcpu_insn_exec_cb(struct instruction *instruction, void (*call)(unsigned int, void *),
					    enum access access, void *data);

static void yield(unsigned int cpu, void *data)
{
	sched_yield();
}

/* A `pause` ends its block. */
static void hook_pause(uint64_t plugin, struct block *block)
{
	static const uint8_t pause[] = { 0xf3, 0x90 };
	struct instruction *last = qemu_plugin_tb_get_insn(block, qemu_plugin_tb_n_insns(block) - 1);
	uint8_t bytes[sizeof(pause)];

	if (qemu_plugin_insn_data(last, bytes, sizeof(bytes)) == sizeof(bytes) && !memcmp(bytes, pause, sizeof(bytes)))
		qemu_plugin_register_vcpu_insn_exec_cb(last, yield, NO_REGISTERS, NULL);
}

int qemu_plugin_install(uint64_t plugin, const void *info, int argc, char **argv)
{
	qemu_plugin_register_vcpu_tb_trans_cb(plugin, hook_pause);
	return 0;
}
