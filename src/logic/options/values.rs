// SPDX-License-Identifier: GPL-2.0

//! Reads single values.

use core::net::IpAddr;

use super::{error::Expected, Choice};
use crate::logic::{name::Name, units::parse_digits};

pub(super) fn number<T: TryFrom<u64>>(
    text: &str,
    lowest: u64,
    highest: u64,
) -> Result<T, Expected> {
    let value = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => parse_digits(text),
    };
    value
        .filter(|value| (lowest..=highest).contains(value))
        .and_then(|value| T::try_from(value).ok())
        .ok_or(Expected::Range(lowest, highest))
}

/// Reads a count of bytes such as `64`, `4k` or `8M`, in powers of 1,024.
pub fn parse_bytes(text: &str) -> Option<u64> {
    let units = [
        (['k', 'K'], 1 << 10),
        (['m', 'M'], 1 << 20),
        (['g', 'G'], 1 << 30),
    ];
    let with_unit = units
        .iter()
        .find_map(|&(letters, unit)| Some((text.strip_suffix(letters)?, unit)));
    let (digits, unit) = with_unit.unwrap_or((text, 1));
    parse_digits(digits)?.checked_mul(unit)
}

/// Takes the spellings of the kernel's own boolean parameters.
pub(super) fn flag(text: &str) -> Result<bool, Expected> {
    match text {
        "1" | "y" | "Y" | "yes" | "on" | "true" => Ok(true),
        "0" | "n" | "N" | "no" | "off" | "false" => Ok(false),
        _ => Err(Expected::Text("0 or 1")),
    }
}

pub(super) fn choice<T: Choice>(text: &str) -> Result<T, Expected> {
    T::from_word(text).ok_or(Expected::Words(T::WORDS))
}

pub(super) fn address(text: &str) -> Result<IpAddr, Expected> {
    const LINK_LOCAL: Expected =
        Expected::Text("a global or unique local address, not a link-local one");
    if text.contains('%') {
        return Err(LINK_LOCAL);
    }
    let bare = text
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
        .unwrap_or(text);
    match bare.parse::<IpAddr>().map(|address| address.to_canonical()) {
        Err(_) => Err(Expected::Text(
            "an IPv4 or IPv6 address such as 192.0.2.1, not a host name",
        )),
        Ok(IpAddr::V6(address)) if address.is_unicast_link_local() => Err(LINK_LOCAL),
        Ok(address) if address.is_multicast() || address.is_unspecified() => Err(Expected::Text(
            "the address of one host; role=server alone listens on all",
        )),
        Ok(address) => Ok(address),
    }
}

pub(super) fn device(text: &str) -> Result<Name, Expected> {
    Some(Name::new(text.as_bytes()))
        .filter(|name| !text.is_empty() && name.as_str() == text)
        .ok_or(Expected::Text(
            "a device's name as `rdma link` shows it, such as mlx5_0",
        ))
}

pub(super) fn cpus(text: &str) -> Result<(u32, Option<u32>), Expected> {
    let cpu = |text| {
        number(text, 0, 65535).map_err(|_| Expected::Text("a CPU's number, or A,B for a loopback"))
    };
    match text.split_once(',') {
        Some((client, server)) => Ok((cpu(client)?, Some(cpu(server)?))),
        None => Ok((cpu(text)?, None)),
    }
}

pub(super) fn mtu(text: &str) -> Result<u32, Expected> {
    match parse_bytes(text) {
        Some(bytes @ (256 | 512 | 1024 | 2048 | 4096)) => Ok(bytes as u32),
        _ => Err(Expected::Text("256, 512, 1024, 2048 or 4096")),
    }
}

pub(super) fn memory(text: &str) -> Result<u64, Expected> {
    parse_bytes(text)
        .filter(|&bytes| bytes != 0)
        .ok_or(Expected::Text("bytes, such as 512M or 4G"))
}
