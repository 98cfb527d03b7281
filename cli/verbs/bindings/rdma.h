/* What rdmalat takes from rdma-core's headers. generate.sh turns it into Rust. */

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

/* The libraries are opened at run time, so each function is bound as the type of a pointer to it. */
#define CALL(name) typedef __typeof__(name) *name##_fn

CALL(ibv_ack_cq_events);
CALL(ibv_alloc_pd);
CALL(ibv_close_device);
CALL(ibv_create_ah);
CALL(ibv_create_comp_channel);
CALL(ibv_create_cq);
CALL(ibv_create_qp);
CALL(ibv_dealloc_pd);
CALL(ibv_dereg_mr);
CALL(ibv_destroy_ah);
CALL(ibv_destroy_comp_channel);
CALL(ibv_destroy_cq);
CALL(ibv_destroy_qp);
CALL(ibv_free_device_list);
CALL(ibv_get_cq_event);
CALL(ibv_get_device_list);
CALL(ibv_modify_qp);
CALL(ibv_open_device);
CALL(ibv_query_device);
CALL(ibv_query_port);
CALL(ibv_reg_mr_iova);
CALL(ibv_reg_mr_iova2);

CALL(rdma_accept);
CALL(rdma_ack_cm_event);
CALL(rdma_bind_addr);
CALL(rdma_connect);
CALL(rdma_create_event_channel);
CALL(rdma_create_id);
CALL(rdma_create_qp);
CALL(rdma_destroy_event_channel);
CALL(rdma_destroy_id);
CALL(rdma_destroy_qp);
CALL(rdma_disconnect);
CALL(rdma_establish);
CALL(rdma_get_cm_event);
CALL(rdma_init_qp_attr);
CALL(rdma_listen);
CALL(rdma_migrate_id);
CALL(rdma_reject);
CALL(rdma_resolve_addr);
CALL(rdma_resolve_route);
CALL(rdma_set_option);
