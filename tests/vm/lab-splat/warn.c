// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

static int __init warn_init(void)
{
	WARN(1, "the lab must notice this\n");
	return 0;
}
module_init(warn_init);

MODULE_DESCRIPTION("Makes the kernel log a warning splat");
MODULE_LICENSE("GPL");
