// SPDX-License-Identifier: GPL-2.0

/*
 * What kernels and RDMA stacks differ in. Version numbers cannot tell, since RHEL, SLES and OFED
 * carry an RDMA core that is years newer than theirs. Each probe takes one line: if the compiler has
 * no error in it, features.h defines PROBED_ and its name for compat.h. OFED has taken HAVE_.
 */

#include <linux/delay.h>
#include <linux/kallsyms.h>
#include <linux/net.h>
#include <net/net_namespace.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>

#define PROBE(name, value) static void __used probe_##name(void) { (void)sizeof(value); }
#define MEMBER(type, member) (((struct type *)0)->member)

PROBE(CPUS_PTR, MEMBER(task_struct, cpus_ptr))
PROBE(DMA_NEED_SYNC, &dma_need_sync)
PROBE(FSLEEP, &fsleep)
PROBE(KERNEL_SETSOCKOPT, &kernel_setsockopt)
PROBE(NET_COUNT, MEMBER(net, count))
PROBE(NS_COUNT, MEMBER(ns_common, count))
PROBE(SPRINT_SYMBOL_BUILD_ID, &sprint_symbol_build_id)
PROBE(STREAM_OPEN, &stream_open)

PROBE(ALLOC_HW_PORT_STATS, MEMBER(ib_device_ops, alloc_hw_port_stats))
PROBE(DRIVER_ID_IN_OPS, MEMBER(ib_device_ops, driver_id))
PROBE(HW_STATS_DESCS, MEMBER(rdma_hw_stats, descs))
PROBE(IB_CQ_DIM, MEMBER(ib_cq, dim))
PROBE(IB_USES_VIRT_DMA, &ib_uses_virt_dma)
PROBE(IBDEV_TO_NODE, &ibdev_to_node)
PROBE(RDMA_DEV_ACCESS_NETNS, &rdma_dev_access_netns)
PROBE(RDMA_FREE_HW_STATS_STRUCT, &rdma_free_hw_stats_struct)
PROBE(RDMA_LOCK_HANDLER, &rdma_lock_handler)
PROBE(RDMA_REJECT_REASON, rdma_reject(NULL, NULL, 0, 0))
PROBE(RDMA_RESTRICT_NODE_TYPE, &rdma_restrict_node_type)
