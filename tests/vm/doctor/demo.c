// SPDX-License-Identifier: GPL-2.0
/* A module that does nothing. The macro that its Kbuild defines gives it something to go wrong with. */

#include <linux/delay.h>
#include <linux/module.h>

#ifdef RDMA
#include <rdma/ib_verbs.h>

static struct ib_client client = { .name = KBUILD_MODNAME };
#endif

extern int demo_open, demo_gpl, demo_spaced;

#ifdef PROVIDER
#include <linux/version.h>

int demo_open, demo_gpl, demo_spaced;
EXPORT_SYMBOL(demo_open);
EXPORT_SYMBOL_GPL(demo_gpl);
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 13, 0)
EXPORT_SYMBOL_NS(demo_spaced, "DEMO");
#else
EXPORT_SYMBOL_NS(demo_spaced, DEMO);
#endif
#endif

static unsigned int init_seconds;
module_param(init_seconds, uint, 0);

static int __init demo_init(void)
{
	msleep_interruptible(init_seconds * MSEC_PER_SEC);
#ifdef RDMA
	return ib_register_client(&client);
#elif defined(USES)
	return USES;
#else
	return 0;
#endif
}

static void __exit demo_exit(void)
{
#ifdef RDMA
	ib_unregister_client(&client);
#endif
}

module_init(demo_init);
module_exit(demo_exit);
MODULE_DESCRIPTION("A patient for rdmalat doctor");
MODULE_LICENSE("GPL");
