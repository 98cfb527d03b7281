// SPDX-License-Identifier: GPL-2.0
/* With LIBRARY a library that uses libibverbs; without, a program that prints what it was bound to. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdio.h>

void *bound_function(void);

#ifdef LIBRARY
void *bound_function(void)
{
	/* ibv_rate_to_mult has only a 1.0 version, which is no fault. */
	return ibv_rate_to_mult(IBV_RATE_10_GBPS) ? ibv_get_device_list : NULL;
}
#else
int main(void)
{
	const char *versions[] = { "IBVERBS_1.0", "IBVERBS_1.1" };

	for (int i = 0; i < 2; i++)
		if (bound_function() == dlvsym(RTLD_DEFAULT, "ibv_get_device_list", versions[i]))
			puts(versions[i]);
	return 0;
}
#endif
