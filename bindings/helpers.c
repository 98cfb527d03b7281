// SPDX-License-Identifier: GPL-2.0

/*
 * One-line shims for the macros and inline functions that Rust cannot call. They hold no
 * decisions. This file is also bindgen's input, so the two sides cannot disagree.
 */

#include "features.h"

#include "params.h"
#include "shims/os.c"
#include "shims/tcp.c"
#include "shims/verbs.c"

#ifdef CONFIG_FAULT_INJECTION
#include "shims/inject.c"
#endif
