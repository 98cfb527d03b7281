//! CSV with one row for each result. Columns may be added at the end, never moved.

use rdmalat_model::series::Source;
use rdmalat_model::{Measurement, Metric};
use rdmalat_term::printable;

const LEADING: [&str; 7] = ["source", "engine", "test", "op", "qp", "size", "iters"];
const DETAILS: [&str; 11] = [
    "samples", "measure", "depth", "bidir", "dev", "ib_port", "peer", "mtu", "poll", "cq", "cpu",
];

pub(crate) fn results(sources: &[Source]) -> String {
    let header = LEADING
        .into_iter()
        .chain(Metric::all().map(Metric::key))
        .chain(["partial"])
        .chain(DETAILS);
    let mut csv = line(header.map(text));
    for source in sources {
        csv.extend(
            source
                .run
                .results
                .iter()
                .map(|result| row(&source.name, result)),
        );
    }
    csv
}

fn row(source: &str, result: &Measurement) -> String {
    let names: [&dyn ToString; 5] = [
        &source,
        &result.engine,
        &result.test,
        &result.op,
        &result.qp,
    ];
    let names = names.map(|name| text(&name.to_string()));
    let counts = [result.size, result.iters].map(|count| count.to_string());
    let figures = Metric::all().map(|metric| {
        metric
            .of(result)
            .map_or_else(String::new, |v| metric.format(v))
    });
    let details = DETAILS.map(|key| text(&result.detail(key).unwrap_or_default()));
    let partial = u8::from(result.partial).to_string();
    line(
        names
            .into_iter()
            .chain(counts)
            .chain(figures)
            .chain([partial])
            .chain(details),
    )
}

/// Joins cells that are numbers or came from [`text`].
pub(crate) fn line(cells: impl IntoIterator<Item = String>) -> String {
    cells.into_iter().collect::<Vec<_>>().join(",") + "\n"
}

/// A cell that a spreadsheet shows as text and never runs as a formula.
pub(crate) fn text(cell: &str) -> String {
    let mut cell = printable(cell).into_owned();
    if cell.trim_start().starts_with(['=', '+', '-', '@']) {
        cell.insert(0, '\'');
    }
    if cell.contains([',', ';', '"']) {
        cell = format!("\"{}\"", cell.replace('"', "\"\""));
    }
    cell
}
