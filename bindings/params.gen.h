/* SPDX-License-Identifier: GPL-2.0 */

/*
 * Made from src/logic/options/table.rs. Do not edit; run
 * UPDATE_PARAMS=1 cargo test -p ib_rdma_lat parameters
 */

PARAMETER(server_ip, "The server's address; the host that owns it serves, and any other measures: an IPv4 or IPv6 address such as 192.0.2.1, not a host name")
PARAMETER(role, "Which end this is: one of server client loopback (from server_ip)")
PARAMETER(op, "The operation: one of write write_imm send read fetch_add cmp_swap reg (write)")
PARAMETER(test, "Latency or bandwidth: one of lat bw (lat)")
PARAMETER(qp, "Connected, or datagrams with op=send: one of rc ud (rc)")
PARAMETER(size, "The size of a message: 1 to 8M bytes, a list of up to 64 such as 2,64,4k, or all (2; 8 for atomics)")
PARAMETER(iters, "Rounds to measure at each size: a whole number from 1 to 1000000000000 (1000)")
PARAMETER(duration, "Seconds to measure at each size, in place of iters: a whole number from 1 to 2592000")
PARAMETER(warmup, "Rounds before measuring: a whole number from 0 to 1000000000000 (100 rounds or 100 ms)")
PARAMETER(depth, "Requests in flight with test=bw: a whole number from 1 to 4096 (128)")
PARAMETER(bidir, "Send both ways at once with test=bw: 0 or 1 (0)")
PARAMETER(verify, "Check every payload: 0 or 1 (0)")
PARAMETER(port, "The server's port: a whole number from 1 to 65535 (18515)")
PARAMETER(dev, "The RDMA device: a device's name as `rdma link` shows it, such as mlx5_0 (from the route)")
PARAMETER(ib_port, "The device's port: a whole number from 1 to 255 (from the route)")
PARAMETER(src_ip, "The address to send from: an IPv4 or IPv6 address such as 192.0.2.1, not a host name (from the route)")
PARAMETER(tos, "The traffic class: a whole number from 0 to 255 (the system's)")
PARAMETER(inline, "The largest payload to send inline: a whole number from 0 to 1024 (up to 220)")
PARAMETER(gid_index, "The GID to send from: a whole number from 0 to 255 (from the route)")
PARAMETER(mtu, "The path MTU: 256, 512, 1024, 2048 or 4096 (from the route)")
PARAMETER(sl, "The service level: a whole number from 0 to 15 (from the route)")
PARAMETER(poll, "How to wait: one of auto spin yield event (auto)")
PARAMETER(cq, "Who handles completions in the kernel: one of direct softirq workqueue (direct; softirq with poll=event)")
PARAMETER(cpu, "The CPU to pin to; A,B for the two ends of a loopback: a CPU's number, or A,B for a loopback (the idlest on the device's NUMA node)")
PARAMETER(timeout, "Seconds without progress before a run fails: a whole number from 1 to 3600 (10)")
PARAMETER(protocol, "What the other end speaks: one of native perftest perftest_cm (native)")
PARAMETER(allow, "The addresses or prefixes to serve, with commas between them: any, or up to 16 addresses or prefixes such as 192.0.2.0/24,2001:db8::/32 (any)")
PARAMETER(max_clients, "Clients that a server takes at once: a whole number from 1 to 4096 (64)")
PARAMETER(max_memory, "Memory for all clients together, with their queues: bytes, such as 512M or 4G (an eighth of the host's; at most 2G)")
PARAMETER(max_duration, "Seconds that one client may stay: a whole number from 1 to 2592000 (86400)")
PARAMETER(stack_check, "Refuse an ib_core other than the one built for: 0 or 1 (1)")
PARAMETER(background, "Let a client's or a loopback's insmod return at once: 0 or 1 (0)")
