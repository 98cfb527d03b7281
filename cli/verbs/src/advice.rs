//! The cause and the fix for the failures that only user space has.

use std::fs;

use ib_rdma_lat::logic::errno::Errno;
use rustix::fs::{Access, access};
use rustix::process::{Resource, getrlimit};

use crate::ffi::{LIST_DEVICES, OPEN_CHANNEL, REGISTER};

const RDMA_CM: &str = "/dev/infiniband/rdma_cm";

/// What tells those causes apart.
#[derive(Clone, Copy)]
pub(crate) struct Host {
    /// Whether the kernel has any RDMA device.
    has_devices: bool,
    /// Whether rdma_ucm has made its device node.
    has_rdma_cm: bool,
    /// Whether this user may open it. librdmacm's errno does not tell: it goes on to try other names.
    may_open_rdma_cm: bool,
    /// RLIMIT_MEMLOCK in bytes, unless there is none.
    lockable: Option<u64>,
}

impl Host {
    pub(crate) fn inspect() -> Self {
        Self {
            has_devices: fs::read_dir("/sys/class/infiniband").is_ok_and(|all| all.count() != 0),
            has_rdma_cm: fs::exists(RDMA_CM).unwrap_or(true),
            may_open_rdma_cm: access(RDMA_CM, Access::READ_OK | Access::WRITE_OK).is_ok(),
            lockable: getrlimit(Resource::Memlock).current,
        }
    }
}

/// Why `call` failed with `errno`, if there is more to say than the module would.
pub(crate) fn explain(call: &str, errno: Errno, host: &Host) -> Option<String> {
    let pins = matches!(
        call,
        REGISTER | "ibv_create_cq" | "ibv_create_qp" | "rdma_create_qp"
    );
    let text = match errno {
        Errno::EMFILE => {
            "this process has too many open files; raise `ulimit -n`, or lower max_clients"
        }
        Errno::ENOMEM | Errno::EPERM if pins => {
            return Some(format!(
                "{call} could not pin its memory, and this process may lock {} KiB (RLIMIT_MEMLOCK); \
                 give a smaller size, or raise `ulimit -l`: memlock in limits.conf, LimitMEMLOCK in a systemd unit",
                host.lockable? / 1024
            ));
        }
        _ if call != OPEN_CHANNEL && call != LIST_DEVICES => return None,
        _ if !host.has_devices => {
            "this host has no RDMA device; load the adapter's driver, or try soft-RoCE with `rdma link add rxe0 type rxe netdev eth0`"
        }
        _ if call == OPEN_CHANNEL && !host.has_rdma_cm => {
            "/dev/infiniband/rdma_cm is missing; run `modprobe rdma_ucm`, or pass /dev/infiniband into the container"
        }
        _ if call == OPEN_CHANNEL && !host.may_open_rdma_cm => {
            "this user may not open /dev/infiniband/rdma_cm; install rdma-core's udev rules, which open it to all"
        }
        _ => {
            "libibverbs can use none of this host's RDMA devices; install their provider (ibverbs-providers), and check that this user can open /dev/infiniband/uverbs*"
        }
    };
    Some(text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    const SET_UP: Host = Host {
        has_devices: true,
        has_rdma_cm: true,
        may_open_rdma_cm: true,
        lockable: Some(65536),
    };

    #[test]
    fn each_lack_has_its_own_fix() {
        let without_node = Host {
            has_rdma_cm: false,
            ..SET_UP
        };
        let locked_out = Host {
            may_open_rdma_cm: false,
            ..SET_UP
        };
        let bare = Host {
            has_devices: false,
            ..without_node
        };
        for (call, errno, host, fix) in [
            (OPEN_CHANNEL, Errno::ENODEV, bare, "rdma link add"),
            (
                OPEN_CHANNEL,
                Errno::ENOENT,
                without_node,
                "modprobe rdma_ucm",
            ),
            (OPEN_CHANNEL, Errno::ENOENT, locked_out, "udev"),
            (OPEN_CHANNEL, Errno::ENODEV, SET_UP, "ibverbs-providers"),
            (
                LIST_DEVICES,
                Errno::ENODEV,
                without_node,
                "ibverbs-providers",
            ),
            (OPEN_CHANNEL, Errno::EMFILE, SET_UP, "ulimit -n"),
            (REGISTER, Errno::ENOMEM, SET_UP, "64 KiB (RLIMIT_MEMLOCK)"),
        ] {
            let text = explain(call, errno, &host).unwrap();
            assert!(text.contains(fix), "{text}");
        }
    }

    #[test]
    fn a_limit_that_is_not_set_is_not_blamed() {
        let unlimited = Host {
            lockable: None,
            ..SET_UP
        };
        assert_eq!(explain(REGISTER, Errno::ENOMEM, &unlimited), None);
        assert_eq!(explain("mmap", Errno::ENOMEM, &SET_UP), None);
    }
}
