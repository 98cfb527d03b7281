//! Writes a first corpus: a fuzzer would take long to find an ELF header or a message by itself.

use std::fs;
use std::path::Path;

use ib_rdma_lat::logic::{engine::perftest, wire};
use rdmalat_host::module::VersionEncoding::{Classic, Extended, Variable};
use rdmalat_host::testing::ExportEncoding::{Absolute, Flags, Table};
use rdmalat_host::testing::{FakeModule, compress_for};

const RESULT: &str = "ib_rdma_lat: result run=1 role=client test=lat op=write qp=rc size=2 iters=9 \
    samples=9 measure=half_rtt min_us=1.210 p50_us=1.302 mean_us=1.311 p99_us=1.540 max_us=7.950 \
    slowest=1:7.950@4.100 counters=retry:2\nhistogram run=1 size=2 ns=1210:3\n\
    ib_rdma_lat: error stage=connect errno=ECONNREFUSED run=3 msg=\"a b\"";

fn main() -> std::io::Result<()> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let module = FakeModule::new("m")
        .import("ib_x", 1)
        .export_as("m_y", 2, true, Some("NS"))
        .signed_by("key");
    let mut seeds: Vec<(&str, Vec<u8>)> = Vec::new();
    for (version_encoding, export_encoding) in
        [(Classic, Absolute), (Variable, Table), (Extended, Flags)]
    {
        let encoded = FakeModule {
            version_encoding,
            export_encoding,
            ..module.clone()
        };
        seeds.push(("module", encoded.bytes()));
    }
    seeds.extend(
        ["gz", "xz", "zst"].map(|ending| ("compression", compress_for(ending, RESULT.as_bytes()))),
    );
    let btf = [
        0x0001_eb9f_u32,
        24,
        0,
        24,
        24,
        5,
        9,
        (4 << 24) | 1,
        8,
        9,
        1,
        0,
    ];
    seeds.push((
        "btf",
        btf.into_iter()
            .flat_map(u32::to_le_bytes)
            .chain(*b"ib_x\0")
            .collect(),
    ));
    seeds.push(("program", fs::read("/bin/true")?));
    seeds.push(("machine_text", module.symvers().into()));
    seeds.push((
        "machine_text",
        "a.ko: b.ko\nalias x a\nCONFIG_A=y\na 1 0 b, Live 0x0 (O)\n0 r __ksymtab_x [a]".into(),
    ));
    let messages = fs::read_to_string(top.join("../docs/troubleshooting.md"))?;
    seeds.extend(messages.lines().map(|line| ("log", line.into())));
    seeds.push((
        "options",
        "server_ip=192.0.2.1 size=2,4k op=send qp=ud cpu=0,1 allow=2001:db8::/32 duration=1".into(),
    ));
    seeds.extend(RESULT.lines().map(|line| ("record", line.into())));
    seeds.push(("wire", wire::acceptance().into()));
    seeds.push((
        "perftest",
        perftest::wire::Key::default().to_text().0.into(),
    ));
    seeds.push(("report", RESULT.into()));
    seeds.push(("report", "RDMA_Write Latency Test\n #bytes #iterations t_min[usec] t_max[usec] t_typical[usec] t_avg[usec]\n 2 1000 1.1 9.0 1.2 1.3\n".into()));
    seeds.push((
        "hostlist",
        "node[01-04,7],gpu[1-2]-ib\n192.0.2.1 slots=2 # spare".into(),
    ));

    for (number, (target, bytes)) in seeds.into_iter().enumerate() {
        let dir = top.join("corpus").join(target);
        fs::create_dir_all(&dir)?;
        fs::write(dir.join(format!("seed-{number}")), bytes)?;
    }
    Ok(())
}
