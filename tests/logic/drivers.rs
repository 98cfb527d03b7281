//! What is decided for each driver, with the capabilities that its source gives its devices.

use ib_rdma_lat::{
    driver::{Driver, Layout, PageLimits},
    logic::{
        fault::Fault,
        link::PortFacts,
        options::{CqMode, Poll},
        plan::{Plan, Side},
    },
};
use proptest::prelude::*;

use crate::{parse, roce_port, seeded, sim::World};

const K: u32 = 1 << 10;
const M: u32 = 1 << 20;
const ALL_FROM_4K: u64 = !0xfff;
const IRDMA: u64 = (4 << 10) | (2 << 20) | (1 << 30);

/// Each driver's `page_size_cap` and `max_fast_reg_page_list_len`, and the page sizes that its
/// registration really honours; 0 for only the host's. mlx4's and mlx5's are usual values of firmware.
const DEVICES: [(&str, u64, u32, u64); 11] = [
    ("mlx5", ALL_FROM_4K, 65536, ALL_FROM_4K),
    ("mlx4", !0x1ff, 511, !0x1ff),
    ("irdma", IRDMA, 262_144, IRDMA),
    ("i40e", 0, 262_144, 0),
    ("bnxt_re", 0x7fff_f000, 512, 0x7fff_f000),
    ("cxgb4", 0xfff_f000, 128, 0xfff_f000),
    ("hns", 0xfff_f000, 512, 0xfff_f000),
    ("erdma", 0x7fff_f000, 512, 0),
    ("vmw_pvrdma", ALL_FROM_4K, 128, 0),
    ("hfi1", 4 << 10, u32::MAX, 0),
    ("rxe", 0xffff_f000, 512, 0xffff_f000),
];

fn layout(driver: &str, host_page: u32, len: u32) -> Option<(u32, u32, u32)> {
    let &(_, sizes, list_len, _) = DEVICES.iter().find(|device| device.0 == driver).unwrap();
    let limits = PageLimits {
        sizes,
        list_len,
        host_page,
    };
    Driver::named(driver)
        .layout(len, &limits)
        .map(|it| (it.chunk, it.page, it.entries))
}

#[test]
fn pages_grow_only_where_the_list_is_short_and_the_driver_can_follow() {
    assert_eq!(layout("mlx5", 4 * K, 8 * M), Some((4 * K, 4 * K, 2048)));
    assert_eq!(layout("mlx4", 4 * K, 8 * M), Some((32 * K, 32 * K, 256)));
    assert_eq!(layout("erdma", 4 * K, 2 * M), Some((4 * K, 4 * K, 512)));
    assert_eq!(layout("erdma", 4 * K, 2 * M + 1), None);
    assert_eq!(layout("irdma", 64 * K, M), Some((64 * K, 4 * K, 256)));
    let siw = PageLimits {
        sizes: 4 << 10,
        list_len: 256,
        host_page: 4 * K,
    };
    assert_eq!(
        Driver::SIW.layout(8 * M, &siw),
        Some(Layout {
            chunk: 32 * K,
            page: 4 * K,
            entries: 256
        })
    );
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn no_region_has_pages_that_its_driver_would_misread(
        (name, _, list_len, honoured) in prop::sample::select(&DEVICES[..]),
        host_page in prop::sample::select(&[4 * K, 16 * K, 64 * K][..]),
        len in prop_oneof![1..64 * K, 1..=8 * M + 8],
    ) {
        let honoured = if honoured == 0 { host_page.into() } else { honoured };
        match layout(name, host_page, len) {
            Some((chunk, page, entries)) => {
                prop_assert!(honoured & u64::from(page) != 0 && chunk % page == 0 && chunk >= host_page);
                prop_assert!(entries <= list_len && entries * page >= len);
            }
            None => prop_assert!(honoured == host_page.into() && len > list_len * host_page),
        }
    }
}

#[test]
fn a_driver_is_known_by_its_id_and_by_its_pci_driver() {
    let by_id = [1, 9, 14, 15, 18, 19, 0, 99].map(|id| Driver::with_id(id).name);
    assert_eq!(
        by_id,
        ["mlx5", "irdma", "rxe", "hfi1", "siw", "erdma", "other", "other"]
    );
    let by_name = ["mlx5_core", "ice", "qede", "virtio_net", ""].map(|it| Driver::named(it).name);
    assert_eq!(by_name, ["mlx5", "irdma", "qedr", "other", "other"]);
}

#[test]
fn inline_is_used_only_where_it_is_sent() {
    let inline = |name| [false, true].map(|datagram| Driver::named(name).sends_inline(datagram));
    assert_eq!(
        ["mlx5", "hns", "ocrdma", "bnxt_re"].map(inline),
        [[true; 2], [true, false], [true, false], [false; 2]]
    );
}

#[test]
fn a_thread_spins_unless_another_needs_its_cpu() {
    let poll = |(name, cq)| Poll::Auto.settled(Driver::named(name), cq, false);
    let cases = [
        ("hfi1", CqMode::Direct),
        ("mlx5", CqMode::Softirq),
        ("mlx5", CqMode::Workqueue),
        ("rxe", CqMode::Direct),
    ];
    assert_eq!(
        cases.map(poll),
        [Poll::Spin, Poll::Spin, Poll::Yield, Poll::Yield]
    );
}

#[test]
fn what_a_driver_lacks_is_refused_by_name() {
    let refusal = |name, in_kernel, side, test| {
        let port = PortFacts {
            driver: Driver::named(name),
            in_kernel,
            queue_len: 4063,
            ..roce_port()
        };
        Plan::new(&parse(test), side, &port).err()
    };
    for (name, test, part, is_kernels_alone) in [
        ("mlx5", "op=fetch_add", "post atomics", true),
        ("qib", "op=write", "no fast registration", true),
        ("mana", "op=send", "no connections", true),
        ("qedr", "op=send qp=ud", "no datagrams", false),
        ("siw", "tos=32", "traffic class", false),
    ] {
        let fault = refusal(name, true, Side::Client, test);
        assert!(
            matches!(fault, Some(Fault::Unsupported(why)) if why.contains(part)),
            "{name}"
        );
        assert_eq!(
            refusal(name, false, Side::Client, test).is_none(),
            is_kernels_alone,
            "{name}"
        );
    }
    assert_eq!(refusal("mlx5", true, Side::Server, "op=fetch_add"), None);
    assert_eq!(
        refusal("irdma", true, Side::Client, "test=bw depth=3999"),
        None
    );
    assert_eq!(
        refusal("irdma", true, Side::Client, "test=bw depth=4000"),
        Some(Fault::TooDeep(4063))
    );
}

#[test]
fn relaxed_ordering_is_asked_for_as_perftest_does() {
    let asks = |test| {
        let plan = Plan::new(&parse(test), Side::Client, &roce_port()).unwrap();
        plan.qp_spec(Side::Client, &roce_port()).relaxed_order
    };
    let tests = [
        "op=write",
        "op=write_imm",
        "op=write test=bw",
        "op=read",
        "op=send",
    ];
    assert_eq!(tests.map(asks), [false, false, true, true, true]);
}

#[test]
fn a_write_that_may_land_out_of_order_ends_on_a_completion() {
    for (relaxed_end, in_kernel) in [(0, true), (1, true), (0, false)] {
        let (_, hosts) = World::of::<2>();
        hosts[relaxed_end].with(|host| {
            let facts = &mut host.nics[0].facts;
            (facts.driver, facts.in_kernel) = (&Driver::MLX5, in_kernel);
        });
        let _serving = hosts[0].serve("");
        let run = hosts[1].run("server_ip=192.0.2.1 iters=300 size=64,65,2,4k");
        let notified = run
            .succeeds()
            .lines("result")
            .into_iter()
            .map(|line| line.contains(" notify=send"));
        assert_eq!(
            Vec::from_iter(notified),
            [false, in_kernel, false, in_kernel]
        );
    }
}

#[test]
fn against_perftest_the_result_says_that_it_could_not() {
    let (_, [server, client]) = World::of();
    client.with(|host| host.nics[0].facts.driver = &Driver::MLX5);
    for (size, order) in [(64, vec![]), (65, vec!["relaxed"])] {
        let test = format!("protocol=perftest iters=5 size={size}");
        let _serving = server.serve(&test);
        let run = client.run(&format!("server_ip=192.0.2.1 {test}"));
        assert_eq!(run.succeeds().values("result", "order"), order);
    }
}
