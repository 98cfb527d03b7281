// SPDX-License-Identifier: GPL-2.0
/* Somebody's RDMA module. It names what it takes for post_send, which shows whose layout it has. */

#include <linux/module.h>
#include <rdma/ib_verbs.h>

static int client_add(struct ib_device *device)
{
	pr_info(KBUILD_MODNAME ": post_send is %ps\n", device->ops.post_send);
	return 0;
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = client_add,
};

static int __init client_init(void)
{
	return ib_register_client(&client);
}

static void __exit client_exit(void)
{
	ib_unregister_client(&client);
}

module_init(client_init);
module_exit(client_exit);
MODULE_DESCRIPTION("An RDMA client for testing rdmalat build");
MODULE_LICENSE("GPL");
