//! The state of a port's management queue pair (GSI), which only the kernel's RDMA netlink tells.

use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{
    AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink, recv, send, socket_with,
};

/// The requests and attributes of rdma_netlink.h.
const GET_DEVICES: u16 = (5 << 10) + 1;
const GET_QUEUE_PAIRS: u16 = (5 << 10) + 10;
const DEVICE_INDEX: u16 = 1;
const DEVICE_NAME: u16 = 2;
const PORT_INDEX: u16 = 3;
const QUEUE_PAIRS: u16 = 19;
const QP_TYPE: u16 = 26;
const QP_STATE: u16 = 27;
/// `IB_QPT_GSI` and `IB_QPS_ERR`.
const GSI: u8 = 1;
const FAILED: u8 = 6;

const HEADER_LEN: usize = 16;

/// Whether that queue pair is known to be in its error state.
pub(crate) fn has_failed(device: &str, port: u32) -> bool {
    state(device, port) == Some(FAILED)
}

fn state(device: &str, port: u32) -> Option<u8> {
    let socket = socket_with(
        AddressFamily::NETLINK,
        SocketType::RAW,
        SocketFlags::CLOEXEC,
        Some(netlink::RDMA),
    )
    .ok()?;
    set_socket_timeout(&socket, Timeout::Recv, Some(Duration::from_secs(1))).ok()?;
    let name = [device.as_bytes(), &[0]].concat();
    let devices = dump(&socket, GET_DEVICES, &[])?;
    let device = devices
        .iter()
        .find(|it| value(it, DEVICE_NAME) == Some(&name))?;
    let filter = [
        (DEVICE_INDEX, value(device, DEVICE_INDEX)?),
        (PORT_INDEX, &port.to_ne_bytes()),
    ];
    let answers = dump(&socket, GET_QUEUE_PAIRS, &filter)?;
    let mut all = answers
        .iter()
        .filter_map(|it| value(it, QUEUE_PAIRS))
        .flat_map(attributes);
    let (_, found) = all.find(|(_, qp)| value(qp, QP_TYPE) == Some(&[GSI]))?;
    value(found, QP_STATE)?.first().copied()
}

/// The attributes of each answer to a request whose own are four bytes long each.
fn dump(socket: &OwnedFd, kind: u16, filter: &[(u16, &[u8])]) -> Option<Vec<Vec<u8>>> {
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16;
    let len = (HEADER_LEN + 8 * filter.len()) as u32;
    let mut request = [
        &len.to_ne_bytes()[..],
        &kind.to_ne_bytes(),
        &flags.to_ne_bytes(),
        &[0; 8],
    ]
    .concat();
    for (kind, value) in filter {
        request.extend([&8u16.to_ne_bytes()[..], &kind.to_ne_bytes(), value].concat());
    }
    send(socket, &request, SendFlags::empty()).ok()?;
    let (mut answers, mut buffer) = (Vec::new(), vec![0; 1 << 16]);
    loop {
        let (len, _) = recv(socket, &mut buffer[..], RecvFlags::empty()).ok()?;
        let mut rest = buffer.get(..len)?;
        while let Some(&[a, b, c, d, e, f]) = rest.first_chunk() {
            // The end of the dump, or an error.
            if i32::from(u16::from_ne_bytes([e, f])) < libc::NLMSG_MIN_TYPE {
                return Some(answers);
            }
            let len = u32::from_ne_bytes([a, b, c, d]) as usize;
            answers.push(rest.get(HEADER_LEN..len)?.to_vec());
            rest = rest.get(len.next_multiple_of(4)..).unwrap_or_default();
        }
    }
}

fn attributes(mut rest: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let &[a, b, c, d] = rest.first_chunk()?;
        let len = usize::from(u16::from_ne_bytes([a, b]));
        let value = rest.get(4..len)?;
        rest = rest.get(len.next_multiple_of(4)..).unwrap_or_default();
        Some((
            u16::from_ne_bytes([c, d]) & libc::NLA_TYPE_MASK as u16,
            value,
        ))
    })
}

fn value(all: &[u8], wanted: u16) -> Option<&[u8]> {
    attributes(all).find_map(|(kind, value)| (kind == wanted).then_some(value))
}
