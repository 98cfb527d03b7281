// SPDX-License-Identifier: GPL-2.0

/* What src/os/base/own.rs builds on. */

enum shim_heap { shim_kmalloc_alignment = ARCH_KMALLOC_MINALIGN };

void *shim_kvmalloc(size_t size)
{
	return kvmalloc(size, GFP_KERNEL);
}

void shim_kvfree(const void *block)
{
	kvfree(block);
}

void shim_mutex_init(struct mutex *ib_rdma_lat_lock)
{
	mutex_init(ib_rdma_lat_lock);
}

void shim_mutex_lock(struct mutex *lock)
{
	mutex_lock(lock);
}

void shim_mutex_unlock(struct mutex *lock)
{
	mutex_unlock(lock);
}

void shim_pr_err(const char *line, int len)
{
	printk(KERN_ERR KBUILD_MODNAME ": %.*s\n", len, line);
}

void shim_pr_warn(const char *line, int len)
{
	printk(KERN_WARNING KBUILD_MODNAME ": %.*s\n", len, line);
}

void shim_pr_info(const char *line, int len)
{
	printk(KERN_INFO KBUILD_MODNAME ": %.*s\n", len, line);
}
