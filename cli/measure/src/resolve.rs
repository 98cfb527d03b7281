//! Host names to addresses. The module takes only addresses.

use std::net::{IpAddr, ToSocketAddrs};

use ib_rdma_lat::logic::errno::Errno;
use rdmalat_model::{Failure, Stage};

/// The address of `host`, which may be one already. Of several, one in the family of `src_ip` is
/// taken first, or else IPv4.
pub fn resolve_host(host: &str, src_ip: Option<&str>) -> Result<IpAddr, Failure> {
    let prefer_ipv6 = src_ip.is_some_and(|address| address.contains(':'));
    let bare = host
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'));
    if let Ok(address) = bare.unwrap_or(host).parse() {
        return Ok(address);
    }
    let malformed = |fix| {
        Err(Failure::new(
            Stage::Options,
            Errno::EINVAL,
            format!("'{host}' is no host name or address; {fix}"),
        ))
    };
    if host.contains('%') {
        return malformed("an address with a zone is not supported, so give one that is routed");
    }
    if host.contains(':') {
        return malformed("a port goes in --port");
    }
    // The resolver would read the typing error 192.0.2 as 192.0.0.2.
    if host.chars().all(|c| c.is_ascii_digit() || c == '.') {
        return malformed("an IPv4 address is four numbers up to 255");
    }
    let unknown = |why: String| {
        let why = format!(
            "cannot find the host '{host}' ({why}); check the name, or give its address on the RDMA network"
        );
        Failure::new(Stage::Resolve, Errno::ENOENT, why)
    };
    let found = (host, 0)
        .to_socket_addrs()
        .map_err(|error| unknown(error.to_string()))?;
    // Debian lists a host's own name under 127.0.1.1, where no RDMA device is.
    let rank = |address: &IpAddr| (address.is_loopback(), address.is_ipv6() != prefer_ipv6);
    let best = found.map(|socket| socket.ip()).min_by_key(rank);
    best.ok_or_else(|| unknown("it has no address".to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_pass_through() {
        assert_eq!(
            resolve_host("192.0.2.1", None).unwrap().to_string(),
            "192.0.2.1"
        );
        assert_eq!(
            resolve_host("[2001:db8::1]", None).unwrap().to_string(),
            "2001:db8::1"
        );
    }

    #[test]
    fn near_misses_are_not_guessed_at() {
        for (host, fix) in [
            ("192.0.2", "four numbers"),
            ("", "four numbers"),
            ("192.0.2.1:80", "--port"),
            ("fe80::1%eth0", "zone"),
        ] {
            assert!(
                resolve_host(host, None).unwrap_err().msg.contains(fix),
                "{host}"
            );
        }
    }
}
