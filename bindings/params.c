// SPDX-License-Identifier: GPL-2.0

/* Every parameter is text, read by src/logic/options.rs. Rust's module! has no such type. */

#include <linux/module.h>

#include "params.h"

/* The kernel defines this keyword as a macro, which would end up in the parameter's name. */
#undef inline

#define PARAMETERS(X) \
	X(server_ip, "IPv4 or IPv6 address; the host that owns it serves, any other measures") \
	X(port, "1 to 65535 (18515)") \
	X(role, "server, client or loopback (from server_ip)") \
	X(op, "write, write_imm, send, read, fetch_add, cmp_swap or reg (write)") \
	X(test, "lat or bw (lat)") \
	X(qp, "rc, or ud with op=send (rc)") \
	X(depth, "Requests in flight for test=bw, 1 to 4096 (128)") \
	X(bidir, "1 streams both ways at once for test=bw (0)") \
	X(size, "1 to 8M bytes, a list such as 2,64,4k, or all (2; 8 for atomics)") \
	X(iters, "Measured rounds for each size (1000)") \
	X(duration, "Seconds for each size, in place of iters") \
	X(warmup, "Rounds before measuring (chosen)") \
	X(timeout, "Seconds without progress before a run fails, 1 to 3600 (10)") \
	X(poll, "How to wait: auto, spin, yield or event (auto)") \
	X(cq, "Who handles completions: direct, softirq or workqueue (direct)") \
	X(cpu, "CPU to pin to; A,B for a loopback's client and server (chosen)") \
	X(dev, "RDMA device (from the address)") \
	X(ib_port, "Port of that device (from the address)") \
	X(src_ip, "The client's own address (from the route)") \
	X(tos, "Traffic class, 0 to 255 (the system's)") \
	X(inline, "Largest payload sent inline, 0 to 1024 (up to 220)") \
	X(gid_index, "Source GID for protocol=perftest (from the route)") \
	X(mtu, "Path MTU for protocol=perftest (agreed)") \
	X(sl, "Service level for protocol=perftest (0)") \
	X(stack_check, "0 skips the check that ib_core is the one built for (1)") \
	X(verify, "1 checks every payload (0)") \
	X(allow, "Address prefixes that a server accepts (any)") \
	X(protocol, "native, perftest or perftest_cm (native)") \
	X(background, "1 makes a client's or a loopback's insmod return at once (0)") \
	X(max_clients, "Clients that a server takes at once (64)") \
	X(max_memory, "Bytes of test buffers for all of a server's clients (2G)") \
	X(max_duration, "Seconds that one client may stay (86400)")

#define DECLARE(name, help) \
	static char *value_##name; \
	module_param_named(name, value_##name, charp, 0444); \
	MODULE_PARM_DESC(name, help);
#define LIST(name, help) { #name, &value_##name },

PARAMETERS(DECLARE)

/* Lets rdmalat and the packages make the stack check without loading the module. */
MODULE_INFO(ib_core_build_id, IB_CORE_BUILD_ID);

const struct shim_parameter shim_parameters[] = { PARAMETERS(LIST) {} };
