//! Results in the layout of perftest's table and with the keys of its `--out_json`.

use ib_rdma_lat::logic::options::{Length, Op, Protocol, ReportUnit as Unit, Test};
use rdmalat_model::read::is_perftest_json;
use rdmalat_model::series::Series;
use rdmalat_model::{Measurement, Word};
use rdmalat_term::units::{BYTES_PER_GBIT, BYTES_PER_MIB};
use rdmalat_term::{FileKind, printable};
use serde_json::{Map, Value, json};

/// What `--out_json` writes.
pub const JSON: FileKind = FileKind {
    name: "perftest's JSON",
    recognises: is_perftest_json,
};

/// The line above and below each part of the output.
pub const RULE: &str =
    "---------------------------------------------------------------------------------------\n";
const LATENCY_HEADER: &str = " #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]    t_stdev[usec]   99% percentile[usec]   99.9% percentile[usec] ";
const TIMED_HEADER: &str = " #bytes        #iterations       t_avg[usec]    tps average";

/// Which of perftest's tables.
#[derive(Clone, Copy)]
pub struct Layout {
    test: Test,
    /// Whether it is the short one of latency with `-D`.
    is_timed: bool,
    /// That of bandwidth.
    pub unit: Unit,
}

impl Layout {
    /// The table of `test`, which may go `by_time`.
    pub fn new(test: Test, by_time: bool, unit: Unit) -> Self {
        let is_timed = by_time && test == Test::Lat;
        Self {
            test,
            is_timed,
            unit,
        }
    }

    /// The headings, without a line end.
    pub fn columns(self) -> String {
        let per_second = match self.unit {
            Unit::Mebibytes => "MiB/sec",
            Unit::Gigabits => "Gb/sec",
        };
        match self.test {
            _ if self.is_timed => TIMED_HEADER.to_owned(),
            Test::Lat => LATENCY_HEADER.to_owned(),
            Test::Bw => format!(
                " #bytes     #iterations    BW peak[{per_second}]    BW average[{per_second}]   MsgRate[Mpps]"
            ),
        }
    }

    /// One result, without a line end.
    pub fn row(self, result: &Measurement) -> String {
        let (size, iters) = (result.size, result.iters);
        let mut row = match self.test {
            Test::Lat if !self.is_timed => format!(" {size:<7} {iters:<13} "),
            _ => format!(" {size:<10} {iters:<14} "),
        };
        let figures = if self.is_timed {
            timed_figures(result)
        } else {
            figures(result, self.unit)
        };
        for Figure(_, value, decimals, width) in figures {
            row += &format!("{value:<width$.decimals$} ", width = width - 1);
        }
        row.trim_end().to_owned()
    }

    /// A stream's mean bandwidth, in the table's unit.
    pub fn bandwidth(self, result: &Measurement) -> f64 {
        bytes_per_second(result)
            / match self.unit {
                Unit::Mebibytes => BYTES_PER_MIB,
                Unit::Gigabits => BYTES_PER_GBIT,
            }
    }
}

/// A figure's JSON key, its value, and its decimals and width in the table.
struct Figure(&'static str, f64, usize, usize);

/// Whether perftest would give only a mean and a rate, as it does for latency with `-D`.
fn is_timed(series: &Series) -> bool {
    let options = series.source.run.parsed_options(series.first());
    let has_duration =
        options.is_some_and(|options| matches!(options.length(), Length::Seconds(_)));
    series.is_latency() && (has_duration || series.first().p50_us.is_none())
}

fn timed_figures(result: &Measurement) -> Vec<Figure> {
    let mean = result.mean_us.unwrap_or(0.0);
    let is_halved = result.detail("measure").as_deref() == Some("half_rtt");
    let round_trip = if is_halved { 2.0 * mean } else { mean };
    let rate = if mean > 0.0 { 1e6 / round_trip } else { 0.0 };
    // With several in flight, or on a schedule, the rate does not follow from the mean.
    let rate = result.amount("achieved_rate").unwrap_or(rate);
    vec![
        Figure("t_avg", mean, 2, 15),
        Figure("tps_average", rate, 2, 8),
    ]
}

fn bytes_per_second(result: &Measurement) -> f64 {
    result.messages_per_second().unwrap_or(0.0) * result.size as f64
}

/// The figures after size and count, in the order of perftest's columns.
fn figures(result: &Measurement, unit: Unit) -> Vec<Figure> {
    if result.is_latency() {
        let times = [
            ("t_min", result.min_us, 15),
            ("t_max", result.max_us, 13),
            ("t_typical", result.p50_us, 19),
            ("t_avg", result.mean_us, 15),
            ("t_stdev", result.stdev_us, 16),
            ("percentile_99", result.p99_us, 23),
            ("percentile_99.9", result.p999_us, 8),
        ];
        return times
            .map(|(key, time, width)| Figure(key, time.unwrap_or(0.0), 2, width))
            .into();
    }
    let rate = result.messages_per_second().unwrap_or(0.0);
    let bytes = bytes_per_second(result);
    let (average, decimals) = match unit {
        Unit::Mebibytes => (bytes / BYTES_PER_MIB, 2),
        Unit::Gigabits if bytes < BYTES_PER_GBIT => (bytes / BYTES_PER_GBIT, 6),
        Unit::Gigabits => (bytes / BYTES_PER_GBIT, 2),
    };
    vec![
        // No peak is measured; perftest's --noPeak prints 0 too.
        Figure("BW_peak", 0.0, 2, 20),
        Figure("BW_average", average, decimals, 22),
        Figure("MsgRate", rate / 1e6, 6, 8),
    ]
}

/// The words of the test's name, such as `RDMA_Write`, `Latency` and `Test`, with `gap` between.
fn title(result: &Measurement, gap: &str) -> String {
    let own_name = result.op.to_string();
    let mut words = match result.op {
        Word::Known(Op::Write) => vec!["RDMA_Write"],
        Word::Known(Op::WriteImm) => vec!["RDMA_Write_imm"],
        Word::Known(Op::Read) => vec!["RDMA_Read"],
        Word::Known(Op::Send) => vec!["Send"],
        Word::Known(Op::FetchAdd) => vec!["Atomic", "FETCH_AND_ADD"],
        Word::Known(Op::CmpSwap) => vec!["Atomic", "CMP_AND_SWAP"],
        _ => vec![own_name.as_str()],
    };
    words.extend(result.is_bidirectional().then_some("Bidirectional"));
    words.extend([if result.is_latency() { "Latency" } else { "BW" }, "Test"]);
    words.join(gap)
}

/// The line with the name of the test that gave `result`.
pub fn title_line(result: &Measurement) -> String {
    format!("{:20}{}\n", "", printable(&title(result, " ")))
}

pub(crate) fn table(series: &Series, unit: Unit) -> String {
    let first = series.first();
    let mut text = RULE.to_owned() + &title_line(first);
    let in_bytes = |key| first.detail(key).map(|bytes| bytes + "[B]");
    let heading = [
        ("Device", first.detail("dev")),
        ("Connection type", Some(first.qp.to_string().to_uppercase())),
        (
            "Number of qps",
            first.detail("qps").filter(|qps| qps != "1"),
        ),
        ("TX depth", first.detail("depth")),
        ("Rate", first.detail("rate").map(|rate| rate + "[1/sec]")),
        ("Load", first.detail("load")),
        ("Mtu", in_bytes("mtu")),
        ("Max inline data", in_bytes("inline")),
    ];
    for (name, value) in heading {
        text.extend(value.map(|value| format!(" {name:16}: {}\n", printable(&value))));
    }
    let test = if series.is_latency() {
        Test::Lat
    } else {
        Test::Bw
    };
    let layout = Layout::new(test, is_timed(series), unit);
    text += &format!("{RULE}{}\n", layout.columns());
    text.extend(
        series
            .results
            .iter()
            .map(|result| layout.row(result) + "\n"),
    );
    text + RULE
}

/// As in perftest, `results` holds the last size only. `all_results` adds the others.
pub fn json(series: &Series, unit: Unit) -> Value {
    let object = |result: &&Measurement| {
        let mut object = Map::new();
        object.insert("MsgSize".into(), result.size.into());
        object.insert("n_iterations".into(), result.iters.into());
        let all = (!result.is_latency() || result.p50_us.is_some()).then(|| figures(result, unit));
        let timed = is_timed(series).then(|| timed_figures(result));
        for Figure(key, value, decimals, _) in all.into_iter().chain(timed).flatten() {
            let scale = 10f64.powi(decimals as i32);
            object.insert(key.into(), ((value * scale).round() / scale).into());
        }
        object
    };
    let first = series.first();
    let run = &series.source.run;
    let uses_cm = run
        .parsed_options(first)
        .map(|options| options.protocol != Protocol::Perftest);
    let mut info = json!({
        "test": title(first, "_"),
        "Dual_port": "OFF",
        "Device": first.details.get("dev"),
        "Number_of_qps": first.number("qps").unwrap_or(1),
        "Transport_type": run.setting.transport.as_ref().map(|name| if name == "iWARP" { "IW" } else { "IB" }),
        "Connection_type": first.qp.to_string().to_uppercase(),
        "Using_SRQ": "OFF",
        "TX_depth": first.details.get("depth").unwrap_or(&1.into()),
        "Mtu": first.details.get("mtu"),
        "Link_type": run.setting.link_layer.as_ref().map(|name| name.replace("InfiniBand", "IB")),
        "Max_inline_data": first.details.get("inline"),
        "rdma_cm_QPs": uses_cm.map(|yes| if yes { "ON" } else { "OFF" }),
        "Data_ex_method": uses_cm.map(|yes| if yes { "rdma_cm" } else { "Ethernet" }),
    });
    if let Some(info) = info.as_object_mut() {
        info.retain(|_, value| !value.is_null());
    }
    let all: Vec<_> = series.results.iter().map(object).collect();
    let mut document = json!({ "test_info": info, "results": all.last() });
    if all.len() > 1 {
        document["all_results"] = json!(all);
    }
    document
}
