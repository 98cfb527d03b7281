//! Describes the RDMA devices, and finds ports that cannot carry traffic.

use std::collections::BTreeSet;
use std::net::IpAddr;

use itertools::Itertools;
use rdmalat_host::devices::{self, Device, Gid, Port};
use rdmalat_loadcheck::Report;
use rdmalat_loadcheck::finding::{Finding, Fix, Id, listing, word};
use rdmalat_loadcheck::machine::Machine;

pub(super) fn examine(machine: &Machine, report: &mut Report) {
    let found = devices::list(machine.root());
    if found.is_empty() {
        let text = if machine.root().is_dir("/sys/class") {
            "none; for a software one run: rdma link add rxe0 type rxe netdev INTERFACE"
        } else {
            "not seen, since there is no /sys here"
        };
        report.fact("Devices", text);
    }
    let ports = found.iter().flat_map(|device| &device.ports);
    let active = ports.filter(|port| port.is_active()).collect_vec();
    for device in &found {
        for port in &device.ports {
            let label = format!("{} port {}", device.name, port.number);
            report.fact("Port", format!("{label}: {}", describe(device, port)));
            // A spare port without a cable is normal, as long as another works.
            let is_spare = !active.is_empty() && port.state.as_deref() == Some("DOWN");
            if port.is_active() {
                addresses(machine, device, port, &label, report);
            } else if !is_spare {
                report.add(inactive(device, port, &label));
            }
        }
    }
    for device in found.iter().filter(|device| !device.has_kernel_verbs()) {
        report.note(format!(
            "{} offers no kernel verbs, so a kernel test cannot run on it; try rdmalat run --user.",
            device.name
        ));
    }
    let mtus: BTreeSet<_> = active.iter().filter_map(|port| port.mtu).collect();
    if mtus.len() > 1 {
        report.note(format!("The RoCE ports have different MTUs ({}); a connection must use the smaller of its two ends'.", listing(mtus)));
    }
    let interfaces = active.iter().flat_map(|port| &port.interfaces);
    if !interfaces.flat_map(|i| &i.ipoib_mode).all_equal() {
        report.note("Some IPoIB interfaces are in connected mode, which uses RC, and others in datagram mode, which uses UD.");
    }
    report.devices = found;
}

fn describe(device: &Device, port: &Port) -> String {
    let transport = match port.link_layer.as_deref() {
        _ if device.is_iwarp() => Some("iWARP"),
        Some("Ethernet") => Some("RoCE"),
        other => other,
    };
    let basics = [port.state.as_deref(), transport, port.rate.as_deref()];
    let mut parts = Vec::from_iter(basics.into_iter().flatten().map(str::to_owned));
    parts.extend(port.mtu.map(|mtu| format!("MTU {mtu}")));
    if let Some(lid) = port.lid.filter(|_| !port.is_ethernet()) {
        parts.push(format!("LID {lid} LMC {}", port.lmc.unwrap_or(0)));
    }
    if let Some(version) = &device.firmware {
        parts.push(format!("firmware {version}"));
    }
    for interface in &port.interfaces {
        let mut text = format!("on {}", interface.name);
        text.extend(interface.mtu.map(|mtu| format!(" with MTU {mtu}")));
        let mode = interface.ipoib_mode.as_ref();
        text.extend(mode.map(|mode| format!(" in IPoIB {mode} mode")));
        parts.push(text);
    }
    if !port.gids.is_empty() && !device.is_iwarp() {
        parts.push(format!("GID {}", listing(port.gids.iter().map(show))));
    }
    parts.join(", ")
}

fn show(gid: &Gid) -> String {
    match &gid.kind {
        Some(kind) => format!("{} ({}, {kind})", gid.index, gid.address()),
        None => format!("{} ({})", gid.index, gid.address()),
    }
}

fn inactive(device: &Device, port: &Port, label: &str) -> Option<Finding> {
    let state = port.state.as_deref()?;
    let link = format!("{}/{}", device.name, port.number);
    let (cause, fix) = match port.interfaces.first().map(|interface| &interface.name) {
        Some(name) if port.is_ethernet() => (
            format!("{label} is down, because its interface {name} is down or has no link."),
            Fix::new("Bring the interface up, and check its cable:")
                .run_as_root(format!("ip link set dev {} up", word(name))),
        ),
        _ if state == "DOWN" => (
            format!("{label} has no link."),
            Fix::new("Check the cable and the switch's port, and watch the state:")
                .run(format!("rdma link show {}", word(link))),
        ),
        _ => (
            format!("{label} has a link, but no subnet manager has configured it."),
            Fix::new("Start a subnet manager on the switch or on one host of the fabric:")
                .run_as_root("systemctl start opensm"),
        ),
    };
    let physical = port.physical_state.as_deref().unwrap_or("unknown");
    let evidence = format!("its state is {state}, its physical state {physical}");
    Some(Finding::new(Id::PortDown, &device.name, cause, fix).evidence([evidence]))
}

/// Tools that connect without rdma_cm take GID 0 unless told otherwise, and on RoCE it is often of no use.
fn addresses(machine: &Machine, device: &Device, port: &Port, label: &str, report: &mut Report) {
    if !port.is_ethernet() || device.is_iwarp() {
        return;
    }
    let is_usable = |gid: &&Gid| match (gid.address(), &gid.netdev) {
        (IpAddr::V6(address), Some(netdev)) => {
            devices::ipv6_addresses(machine.root(), netdev).is_none_or(|own| own.contains(&address))
        }
        _ => true,
    };
    let usable: Vec<_> = port.gids.iter().filter(is_usable).collect();
    let first = match port.gids.first().filter(|gid| gid.index == 0) {
        Some(gid) if is_usable(&gid) => return,
        Some(gid) => format!(
            "GID 0 of {label} matches no address of {}",
            gid.netdev.as_deref().unwrap_or("its interface")
        ),
        None => format!("GID 0 of {label} is empty in this network namespace"),
    };
    if usable.is_empty() {
        let cause = format!(
            "{label} has no usable GID: its interface has no IP address, or is in another network namespace."
        );
        let fix = Fix::new("Give the interface an address, or run in its namespace (for a container, the host's network). This names the interface:").run("rdma link show");
        report.add([Finding::new(Id::NoGid, &device.name, cause, fix).evidence([first])]);
    } else {
        let usable = listing(usable.into_iter().map(show));
        report.note(format!(
            "{first}; where a GID index is asked for, use {usable}."
        ));
    }
}
