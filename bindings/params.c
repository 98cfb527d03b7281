// SPDX-License-Identifier: GPL-2.0

/* Every parameter is text, which src/logic/options.rs reads. */

#include <linux/module.h>

#include "params.h"

/* The kernel defines this keyword as a macro, which would end up in the parameter's name. */
#undef inline

#define PARAMETER(name, help) \
	static char *value_##name; \
	module_param_named(name, value_##name, charp, 0444); \
	MODULE_PARM_DESC(name, help);
#include "params.gen.h"
#undef PARAMETER

#define PARAMETER(name, help) { #name, &value_##name },
const struct shim_parameter shim_parameters[] = {
#include "params.gen.h"
	{}
};

/* Lets rdmalat and the packages make the stack check without loading the module. */
MODULE_INFO(ib_core_build_id, IB_CORE_BUILD_ID);
