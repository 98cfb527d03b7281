// SPDX-License-Identifier: GPL-2.0

/* The knobs of src/os/inject.rs. */

static atomic_t fail_nth;
module_param_named(fail_nth, fail_nth.counter, int, 0644);
MODULE_PARM_DESC(fail_nth, "For tests: the nth call from now fails with EIO");

bool shim_count_down_fail_nth(void)
{
	return atomic_dec_if_positive(&fail_nth) == 0;
}

enum shim_inject_limits { shim_hold_call_len = 32 };
char shim_hold_call[shim_hold_call_len];
module_param_string(hold_call, shim_hold_call, shim_hold_call_len, 0644);
MODULE_PARM_DESC(hold_call, "For tests: calls of this name wait until it is changed");
