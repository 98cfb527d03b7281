// SPDX-License-Identifier: GPL-2.0

#include <rdma/rdma_cm.h>

int (*probe)(struct rdma_cm_id *, u8) = rdma_restrict_node_type;
