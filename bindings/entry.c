// SPDX-License-Identifier: GPL-2.0

/* With our own runtime, what the kernel crate's module! would declare. */

#include <linux/module.h>

int ib_rdma_lat_load(void);
void ib_rdma_lat_unload(void);

static int __init ib_rdma_lat_init(void)
{
	return ib_rdma_lat_load();
}
module_init(ib_rdma_lat_init);

static void __exit ib_rdma_lat_exit(void)
{
	ib_rdma_lat_unload();
}
module_exit(ib_rdma_lat_exit);

MODULE_LICENSE("GPL");
