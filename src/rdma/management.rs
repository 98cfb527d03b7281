// SPDX-License-Identifier: GPL-2.0

//! A port's management queue pair (GSI), through which every connection on InfiniBand and RoCE is made.

use super::Lease;
use crate::{os::check_pointer, sys};

impl Lease {
    /// Whether that queue pair is known to be in its error state.
    pub(crate) fn has_failed_management_qp(&self, port: u32) -> bool {
        if !self.port_numbers().contains(&port) {
            return false;
        }
        // SAFETY: The lease keeps the device usable, and it has this port. The agent sends nothing and
        // asks for nothing.
        let agent = unsafe { sys::shim_ib_register_gsi_agent(self.raw(), port) };
        let Ok(agent) = check_pointer("ib_register_mad_agent", agent) else {
            return false;
        };
        let (mut attr, mut init) = (sys::ib_qp_attr::default(), sys::ib_qp_init_attr::default());
        // SAFETY: The agent is ours, and keeps the queue pair until it is unregistered.
        let status = unsafe {
            let qp = sys::shim_ib_mad_agent_qp(agent.as_ptr());
            let status = sys::shim_ib_query_qp(qp, &mut attr, sys::IB_QP_STATE as i32, &mut init);
            sys::shim_ib_unregister_mad_agent(agent.as_ptr());
            status
        };
        status == 0 && attr.qp_state == sys::IB_QPS_ERR
    }
}
