//! perftest's `-x`, `-m` and `-S` on a connection that rdma_cm makes.
//!
//! The engines take these only for a queue pair that is connected by hand. Scripts written for
//! perftest pass them anyway, so they get the nearest meaning, and a note where there is none.

use std::net::IpAddr;

use anyhow::Context;
use ib_rdma_lat::logic::options::{Options, Protocol, Role};
use rdmalat_host::devices::Device;
use rdmalat_measure::OptionLine;
use rdmalat_measure::option_line::checked;
use rdmalat_model::Measurement;

/// What was asked of the path but is rdma_cm's to choose.
#[derive(Debug, Default)]
pub(crate) struct Wishes {
    mtu: Option<u32>,
    /// What to tell the user before the run.
    pub(crate) notes: Vec<String>,
}

/// Takes the three options out of `line` if its protocol has no use for them.
pub(crate) fn adapt(
    mut line: OptionLine,
    devices: impl FnOnce() -> Vec<Device>,
) -> anyhow::Result<(OptionLine, Wishes)> {
    let mut wishes = Wishes::default();
    if line.get("protocol") == Some("perftest") {
        return Ok((line, wishes));
    }
    let mut by_hand = OptionLine::new().with("protocol", Protocol::Perftest);
    for key in ["gid_index", "mtu", "sl"] {
        by_hand = by_hand.with_some(key, line.take(key));
    }
    let (asked, options) = (checked(&by_hand)?, checked(&line)?);
    wishes.mtu = asked.mtu;
    if let Some(level) = asked.sl.filter(|&level| level != 0) {
        wishes.notes.push(format!(
            "--sl {level} is not applied: rdma_cm takes the service level from the route and --tos"
        ));
    }
    if let Some(index) = asked.gid_index {
        let address = gid_address(&devices(), &options, index)?;
        match (address, options.role) {
            (Some(address), Some(Role::Client)) if options.src_ip.is_none() => {
                line = line.with("src_ip", address)
            }
            (Some(address), _) if options.server_ip.is_none() => {
                line = line.with("server_ip", address)
            }
            (Some(_), _) if address == options.src_ip || address == options.server_ip => {}
            _ => wishes.notes.push(format!(
                "--gid-index {index} is not applied: rdma_cm chooses the GID from the addresses"
            )),
        }
    }
    Ok((line, wishes))
}

/// The address that selects the GID at `index`, if it stands for one that can reach the server.
fn gid_address(devices: &[Device], options: &Options, index: u8) -> anyhow::Result<Option<IpAddr>> {
    let is_named = |device: &&Device| {
        options
            .dev
            .is_none_or(|name| name.to_string() == device.name)
    };
    // Without -d, perftest takes the first device too. If there is none, the engine says so.
    let Some(device) = devices.iter().find(is_named) else {
        return Ok(None);
    };
    let number = u32::from(options.ib_port.unwrap_or(1));
    let Some(port) = device.ports.iter().find(|port| port.number == number) else {
        return Ok(None);
    };
    let gid = port
        .gids
        .iter()
        .find(|gid| gid.index == u32::from(index))
        .with_context(|| {
            let known: Vec<_> = port
                .gids
                .iter()
                .map(|gid| format!("{} ({})", gid.index, gid.address()))
                .collect();
            format!(
                "port {number} of {} has no GID {index}; it has {}",
                device.name,
                known.join(", ")
            )
        })?;
    let is_routed = port.is_ethernet() && !device.is_iwarp() && !gid.gid.is_unicast_link_local();
    let fits = options
        .server_ip
        .is_none_or(|server| server.is_ipv4() == gid.address().is_ipv4());
    Ok((is_routed && fits).then(|| gid.address()))
}

impl Wishes {
    /// What to tell the user if the run had another MTU than was asked for.
    pub(crate) fn unmet(&self, result: &Measurement) -> Option<String> {
        let (asked, used) = (self.mtu?, result.detail("mtu")?);
        (asked.to_string() != used).then(|| {
            format!("--mtu {asked} was not applied: rdma_cm took {used} from the route; change the interface's MTU, or use --protocol perftest")
        })
    }
}

#[cfg(test)]
mod tests {
    use rdmalat_host::devices::{Gid, Port};

    use super::*;

    fn adapted(words: &str) -> anyhow::Result<(String, Wishes)> {
        let gid = |index, gid: &str| Gid {
            index,
            gid: gid.parse().unwrap(),
            kind: None,
            netdev: None,
        };
        let port = Port {
            number: 1,
            link_layer: Some("Ethernet".into()),
            gids: vec![gid(0, "fe80::1"), gid(1, "::ffff:192.0.2.2")],
            ..Port::default()
        };
        let device = Device {
            name: "rxe0".into(),
            ports: vec![port],
            ..Device::default()
        };
        let pairs = words.split(' ').filter_map(|word| word.split_once('='));
        let line = pairs.fold(OptionLine::new(), |line, (key, value)| {
            line.with(key, value)
        });
        adapt(line, || vec![device]).map(|(line, wishes)| (line.to_string(), wishes))
    }

    #[test]
    fn a_gid_becomes_the_address_of_this_end() {
        let (client, wishes) = adapted("role=client server_ip=192.0.2.1 gid_index=1").unwrap();
        assert_eq!(client, "role=client server_ip=192.0.2.1 src_ip=192.0.2.2");
        assert!(wishes.notes.is_empty());
        assert_eq!(
            adapted("role=server gid_index=1").unwrap().0,
            "role=server server_ip=192.0.2.2"
        );
    }

    #[test]
    fn what_cannot_be_applied_is_never_dropped_in_silence() {
        let (line, wishes) = adapted("role=server gid_index=0 sl=3 mtu=512").unwrap();
        assert_eq!((line.as_str(), wishes.notes.len()), ("role=server", 2));
        let used = |mtu: u32| Measurement {
            details: [("mtu".to_owned(), mtu.into())].into_iter().collect(),
            ..Measurement::default()
        };
        assert!(wishes.unmet(&used(1024)).is_some() && wishes.unmet(&used(512)).is_none());
        let missing = adapted("role=server gid_index=7").unwrap_err().to_string();
        assert!(
            missing.contains("no GID 7; it has 0 (fe80::1), 1 (192.0.2.2)"),
            "{missing}"
        );
    }

    #[test]
    fn perftests_own_protocol_gets_them_unchanged() {
        let line = "role=server protocol=perftest gid_index=7 mtu=512";
        assert_eq!(adapted(line).unwrap().0, line);
    }
}
