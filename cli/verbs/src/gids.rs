//! A port's GID table, from sysfs. libibverbs tells an entry's type only from rdma-core 32 on.

use std::fs;
use std::net::Ipv6Addr;
use std::path::Path;

use ib_rdma_lat::logic::engine::platform::Gid;

/// An entry of `port` of the device at `sysfs`, unless it is empty.
pub(crate) fn read(sysfs: &Path, port: u32, index: u8) -> Option<Gid> {
    let read = |folder| fs::read_to_string(sysfs.join(format!("ports/{port}/{folder}/{index}")));
    let address: Ipv6Addr = read("gids").ok()?.trim().parse().ok()?;
    // An empty entry of InfiniBand still shows the subnet's prefix.
    let is_empty = address.octets().ends_with(&[0; 8]);
    (!is_empty).then(|| Gid {
        index,
        address,
        is_roce_v2: read("gid_attrs/types").is_ok_and(|kind| kind.trim() == "RoCE v2"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_filled_entries_are_read() {
        let sysfs = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("gids/0", "0000:0000:0000:0000:0000:ffff:c000:0201\n"),
            ("gid_attrs/types/0", "RoCE v2\n"),
            ("gids/1", "fe80:0000:0000:0000:0000:0000:0000:0000\n"),
        ] {
            let file = sysfs.path().join("ports/1").join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        let entry = |index| {
            read(sysfs.path(), 1, index).map(|gid| (gid.address.to_string(), gid.is_roce_v2))
        };
        assert_eq!(
            [0, 1, 2].map(entry),
            [Some(("::ffff:192.0.2.1".into(), true)), None, None]
        );
    }
}
