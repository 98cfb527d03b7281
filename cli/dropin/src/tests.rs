use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rdmalat_model::read::Assembler;
use rdmalat_model::{Event, Tester};

use crate::command_line::CommandLine;
use crate::cpu_use::Ticks;
use crate::flag::Fate;
use crate::printer::Printer;
use crate::request::Request;
use crate::table::FLAGS;
use crate::tool::TOOLS;
use crate::wording::in_perftests_words;
use crate::{Tool, help};

fn request(command: &str) -> anyhow::Result<Request> {
    let mut words = command.split(' ');
    let tool = Tool::called(words.next().unwrap().as_ref()).unwrap();
    Request::new(&tool, &CommandLine::split(words.map(Into::into))?, "")
}

#[track_caller]
fn assert_options(command: &str, present: &str, absent: &str) {
    let line = request(command).unwrap().options.to_string();
    let words = Vec::from_iter(line.split(' '));
    assert!(
        present.split(' ').all(|word| words.contains(&word)),
        "{command}: {line}"
    );
    let has = |key| words.iter().any(|word| word.split('=').next() == Some(key));
    assert!(!absent.split_whitespace().any(has), "{command}: {line}");
}

#[test]
fn a_tool_has_perftests_defaults_and_serves_without_a_host() {
    assert_options(
        "/opt/bin/ib_write_bw",
        "role=server once=true size=65536 iters=5000 inline=0 protocol=perftest",
        "",
    );
    assert_options(
        "ib_read_bw 192.0.2.1",
        "role=client server_ip=192.0.2.1 op=read iters=1000",
        "once",
    );
    assert_options(
        "ib_atomic_lat -A CMP_AND_SWAP",
        "op=cmp_swap size=8",
        "inline",
    );
    assert_options("ib_send_bw -c UD", "qp=ud", "size");
    assert!(Tool::called("rdmalat".as_ref()).is_none());
}

#[test]
fn flags_are_split_as_getopt_does() {
    assert_options(
        "ib_write_bw 192.0.2.1 -FRbq4 -s1M --report_gbit --cq-mod=4 --tx 0x20 -x 010 -D 10s -f 2",
        "protocol=perftest_cm bidir=true qps=4 size=1048576 report_unit=gbit cq_mod=4 depth=32 gid_index=8 duration=10 margin=2",
        "",
    );
    assert_options(
        "ib_send_lat -n 7 -n 9 --qp-t 14 -e -- 192.0.2.1",
        "iters=9 qp_timeout=14 poll=event role=client",
        "",
    );
}

#[test]
fn flags_outrank_each_other_as_in_perftest() {
    assert_options(
        "ib_write_lat -a -s 64 -t 16 -r 8 -Q 4 -f 1 -l 1",
        "size=all",
        "depth rx_depth cq_mod margin",
    );
    assert_options(
        "ib_write_bw -n 100 -D 8 --write_with_imm -r 8",
        "duration=8 op=write_imm rx_depth=8",
        "iters",
    );
    assert_options("ib_write_bw -T 8 --tclass 96", "tos=96", "");
    assert_options("ib_write_bw -T 8 --tclass 96 -R ::1", "tos=8", "");
    assert_options("ib_write_bw --tclass 96 -R ::1", "tos=96", "");
    assert_options("ib_write_bw --tclass 96 -zR", "protocol=perftest_cm", "tos");
    assert_options(
        "ib_write_bw --run_infinitely -D 2 -f 1",
        "interval=2.000 margin=0 duration=2592000",
        "iters",
    );
    assert_options(
        "ib_read_bw --perform_warm_up -t 16 -o 4",
        "warmup=16 outs=4",
        "",
    );
    assert_options(
        "ib_send_bw --perform_warm_up --bind_source_ip 192.0.2.7",
        "server_ip=192.0.2.7",
        "warmup",
    );
    assert_options(
        "ib_send_bw --bind_source_ip 192.0.2.7 192.0.2.1",
        "src_ip=192.0.2.7",
        "",
    );
}

#[test]
fn a_refusal_names_the_flag_and_the_reason() {
    for (command, part) in [
        (
            "ib_write_bw --use_cuda=1",
            "--use_cuda is refused: buffers are in the host's memory",
        ),
        (
            "ib_write_bw -l 32",
            "-l (--post_list) is refused unless it is 1: each request",
        ),
        (
            "ib_write_bw -c UC",
            "-c (--connection) cannot be 'UC': only RC and UD",
        ),
        ("ib_write_bw -c UD", "only for ib_send_lat"),
        ("ib_write_bw -s 64k", "reads that as 64 bytes; write 64K"),
        ("ib_write_bw -s 16M", "-s 16777216 is not valid"),
        ("ib_write_bw -n 4", "-n of at least 5"),
        ("ib_write_bw -s", "-s (--size) needs a value"),
        ("ib_write_bw --all=1", "-a (--all) takes no value"),
        (
            "ib_write_bw --report",
            "--report is the start of --report_gbits, --report-both",
        ),
        ("ib_write_bw --user", "perftest has no flag --user"),
        (
            "ib_write_bw -R -u 14",
            "rdma_cm chooses -u, --retry_count and --pkey_index",
        ),
        ("ib_write_bw 192.0.2.1 192.0.2.2", "name one"),
        ("ib_write_bw --output=latency", "bandwidth or message_rate"),
        ("ib_write_bw --run_infinitely -b", "one way"),
        ("ib_write_bw -z", "give -R at both ends"),
        ("ib_write_bw --ipv6", "add --ipv6-addr"),
        ("ib_write_bw -w nan", "give a number"),
        (
            "ib_write_lat -q 2",
            "-q (--qp) is only for the bandwidth tools",
        ),
        ("ib_read_lat -I 0", "only for writes and sends"),
    ] {
        let refusal = format!("{:#}", request(command).unwrap_err());
        assert!(refusal.contains(part), "{command}: {refusal}");
    }
}

#[test]
fn every_flag_has_one_row_which_the_docs_and_the_help_agree_with() {
    let docs = include_str!("../../../docs/drop-in.md");
    let (honoured, rest) = docs.split_once("### Taken").unwrap();
    let (taken, refused) = rest.split_once("### Refused").unwrap();
    let helps = String::from_iter(TOOLS.iter().map(help::text));
    let names = |text: &str, long: &str| {
        let mut words = text.split(|c: char| c.is_whitespace() || "`=".contains(c));
        words.any(|word| word.strip_prefix("--") == Some(long))
    };
    for flag in FLAGS.iter() {
        let section = match flag.fate {
            Fate::Refused => refused,
            Fate::Taken | Fate::TakenAt(_) => taken,
            _ => honoured,
        };
        assert!(names(section, flag.long), "{}", flag.long);
        let is_refused = matches!(flag.fate, Fate::Refused);
        assert_eq!(names(&helps, flag.long), !is_refused, "{}", flag.long);
    }
    assert_eq!(
        BTreeSet::from_iter(FLAGS.iter().map(|flag| flag.long)).len(),
        FLAGS.len()
    );
}

#[test]
fn only_this_ends_parameters_come_from_the_environment() {
    let with = |own| Request::new(&TOOLS[0], &CommandLine::split([]).unwrap(), own);
    assert_eq!(with(" timeout=60\tpoll=spin").unwrap().options.timeout, 60);
    for own in ["size=4", "protocol=native", "timeout", "--timeout=5"] {
        assert!(
            with(own)
                .unwrap_err()
                .to_string()
                .contains("RDMALAT_OPTIONS"),
            "{own}"
        );
    }
}

#[test]
fn the_engines_advice_is_in_perftests_flags() {
    assert_eq!(
        in_perftests_words(
            "give a smaller size or qp=rc; size=all, op=send, gid_index and mtu=512, or raise timeout"
        ),
        "give a smaller size or -c RC; -a, op=send, -x and -m 512, or set RDMALAT_OPTIONS=timeout=60"
    );
}

const CONNECTED: [&str; 3] = [
    "address end=remote lid=0 qpn=24 psn=12757642 outs=1 rkey=2500 vaddr=94370986459136 gid=::ffff:192.0.2.2",
    "address end=local lid=7 qpn=23 psn=1 outs=1 rkey=2271 vaddr=4096 gid=::",
    "connected dev=rxe0 transport=RoCE mtu=1024 inline=0 depth=128 rx_depth=64 outs=1 cq_mod=32 gid_index=1",
];

/// What is printed of the engine's `lines`, and what the rows fall short of.
fn printed(command: &str, engine: Tester, lines: &[&str]) -> (String, Vec<String>) {
    let (request, mut out) = (request(command).unwrap(), Vec::new());
    let (mut printer, mut assembler) = (
        Printer::new(&request, engine, &mut out),
        Assembler::default(),
    );
    for line in CONNECTED.iter().chain(lines) {
        let record = ib_rdma_lat::logic::record::Record::parse(line).unwrap();
        let event: Event = assembler.take(&record).unwrap();
        printer.show(event).unwrap();
    }
    printer.close().unwrap();
    let shortfalls = printer.shortfalls();
    (String::from_utf8(out).unwrap(), shortfalls)
}

fn rows(text: &str) -> Vec<String> {
    let lines = text
        .lines()
        .map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    Vec::from_iter(lines.filter(|line| line.starts_with(|first: char| first.is_ascii_digit())))
}

const STREAM: &str = "result test=bw op=write qp=rc size=4096 iters=100 gbit_s=0.0328 msg_s=1000";

#[test]
fn the_header_has_the_lines_of_a_real_one_and_says_who_measured() {
    let real = include_str!("../../model/tests/data/perftest/write_bw.txt");
    let (ours, _) = printed("ib_write_bw -N 192.0.2.1", Tester::Kernel, &[STREAM]);
    let differing = Vec::from_iter(
        ours.lines()
            .filter(|line| !real.lines().any(|real| real == *line)),
    );
    assert_eq!(
        differing[..differing.len() - 1],
        [
            " TX depth        : 128",
            " CQ Moderation   : 32",
            concat!(
                " Measured by     : rdmalat ",
                env!("CARGO_PKG_VERSION"),
                ", in the kernel"
            ),
            " local address: LID 0x07 QPN 0x0017 PSN 0x0001 RKey 0x0008df VAddr 0x00000000001000",
            " GID: 00:00:00:00:00:00:00:00:00:00:255:255:192:00:02:02",
        ]
    );
    assert_eq!(rows(&ours), ["4096 100 0.00 3.91 0.001000"]);
    assert!(
        printed("ib_write_bw", Tester::User, &[])
            .0
            .contains(", in user space\n")
    );
}

#[test]
fn each_kind_of_row_is_printed_where_perftest_has_one() {
    let latency = "result test=lat op=read size=2 iters=3 measure=rtt min_us=1.5 p50_us=2 mean_us=2.5 max_us=4 stdev_us=1";
    let interval = |length| {
        format!("interval size=4096 time=2026-01-01T00:00:00Z length_us={length} samples=2000")
    };
    let (both, partial) = (
        format!("{STREAM} sending_ns=250000000"),
        format!("{STREAM} partial=1"),
    );
    let slow = "result test=bw op=write qp=rc size=65536 iters=56 gbit_s=0.0146 msg_s=27";
    let cases: [(_, &[&str], &[&str]); 10] = [
        ("ib_write_bw ::1", &[slow], &["65536 56 0.00 1.74 0.000028"]),
        (
            "ib_write_bw",
            &["served size=64 iters=50 peer_msg_s=16384.000"],
            &["64 50 0.00 1.00 0.016384"],
        ),
        (
            "ib_send_bw",
            &[STREAM, "served size=4096 iters=100"],
            &["4096 100 0.00 3.91 0.001000"],
        ),
        (
            "ib_write_bw --report_gbits --output=bandwidth",
            &[STREAM],
            &["0.032768"],
        ),
        (
            "ib_write_bw --output message_rate",
            &[STREAM, &partial],
            &["0.001000"],
        ),
        (
            "ib_write_bw -b --report-both",
            &[&both],
            &[
                "4096 100 0.00 3.91 0.001000",
                "4096 100 0.00 1.56 0.000400",
                "4096 100 0.00 2.34 0.000600",
            ],
        ),
        (
            "ib_write_bw --run_infinitely -D 2 ::1",
            &[&interval(2_000_000), &interval(900)],
            &["4096 2000 0.00 3.91 0.001000"],
        ),
        ("ib_read_lat -D 4 ::1", &[latency], &["2 3 2.50 400000.00"]),
        (
            "ib_read_lat --output=latency ::1",
            &[latency],
            &["2.500000"],
        ),
        (
            "ib_read_lat -H --output=latency ::1",
            &["histogram size=2 ns=1500:1,2000:2", latency],
            &["1, 1.5", "2, 2", "3, 2", "2.500000"],
        ),
    ];
    for (command, lines, expected) in cases {
        let (text, _) = printed(command, Tester::User, lines);
        assert_eq!(rows(&text), expected, "{command}");
        assert_eq!(
            text.contains("#bytes"),
            !command.contains("--output"),
            "{text}"
        );
    }
    assert!(
        !printed("ib_read_lat", Tester::User, &[])
            .0
            .contains("#bytes")
    );
}

#[test]
fn a_missed_limit_and_a_loss_are_shortfalls() {
    let count = |command, line: &str| printed(command, Tester::User, &[line]).1.len();
    assert_eq!(count("ib_write_bw -w 3.9 -y 0.001", STREAM), 0);
    assert_eq!(count("ib_write_bw -w 4 -y 0.002", STREAM), 2);
    assert_eq!(count("ib_send_bw -c UD", &format!("{STREAM} lost=0")), 0);
    assert_eq!(count("ib_send_bw -c UD", &format!("{STREAM} lost=3")), 1);
}

#[test]
fn cpu_use_is_the_busy_share_of_all_ticks() {
    let [before, after] = ["cpu  10 0 10 100 7\ncpu0 1", "cpu  20 5 20 175 99"].map(Ticks::read);
    assert_eq!(after.percent_since(before), 25.0);
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_flag_with_any_value_gives_valid_options_or_a_reason(
        tool in 0..TOOLS.len(),
        flag in 0..60usize,
        value in "[0-9]{0,3}|0[xX]?[0-9a-f]{0,18}[KMks]?|-1|é|UD",
    ) {
        let (tool, flag) = (TOOLS[tool].name, FLAGS[flag].long);
        // Its value would be looked up as a host's name.
        prop_assume!(flag != "bind_source_ip");
        match request(&format!("{tool} --{flag}={value}")) {
            Ok(request) => prop_assert_eq!(request.options.check(), Ok(())),
            Err(error) => prop_assert!(error.to_string().contains('-') || error.to_string().contains("size"), "{}", error),
        }
    }
}
