//! The HTML report: headline figures, plots, tables and the setting.

use rdmalat_model::Metric;
use rdmalat_model::series::{Repeats, Series, Source};
use rdmalat_term::table::Table;
use rdmalat_term::units;

use crate::html::{self, Page, escape};
use crate::{plot, text};

pub(crate) fn report(sources: &[Source], all: &[Series]) -> String {
    let title = match (
        all.iter().any(Series::is_latency),
        all.iter().all(Series::is_latency),
    ) {
        (_, true) => "RDMA latency",
        (true, false) => "RDMA latency and bandwidth",
        (false, false) => "RDMA bandwidth",
    };
    let names: Vec<_> = sources.iter().map(|source| source.name.as_str()).collect();
    let mut page = Page::new(title)
        .style(plot::STYLE)
        .html(&format!(
            "<p class=\"faint\">{}</p>\n",
            escape(&names.join(", "))
        ))
        .section("Problems", &problems(sources));
    page = match all {
        [only] => page.html(&tiles(only)),
        several => page.section("At a glance", &overview(several)),
    };
    for chart in plot::charts(all) {
        page = page.html(&format!(
            "<figure class=\"scroll\">\n{}</figure>\n",
            chart.element()
        ));
    }
    page.section("Results", &all.iter().map(results).collect::<String>())
        .section("Setting", &setting(sources))
        .finish()
}

fn problems(sources: &[Source]) -> String {
    let mut html = String::new();
    for Source { name, run } in sources {
        for problem in run.problems() {
            let (name, problem) = (escape(name), escape(&problem.replace('\n', " ")));
            html += &format!("<p><span class=\"bad\">{name}:</span> {problem}</p>\n");
        }
    }
    html
}

/// The figures to read first.
const HEADLINE: [Metric; 7] = [
    Metric::Min,
    Metric::P50,
    Metric::P99,
    Metric::P999,
    Metric::Max,
    Metric::Gbit,
    Metric::Rate,
];

/// The size to read first: the smallest for latency and the largest for bandwidth.
fn headline<'a>(series: &Series<'a>) -> Option<(u64, Repeats<'a>)> {
    let mut sizes = series.by_size();
    if series.is_latency() {
        sizes.pop_first()
    } else {
        sizes.pop_last()
    }
}

fn brief(metric: Metric, repeats: &Repeats) -> Option<String> {
    let value = repeats.median(metric)?;
    Some(if metric.is_latency() {
        units::time(value)
    } else {
        format!("{} {}", units::rounded(value), metric.unit())
    })
}

fn heading(series: &Series) -> String {
    match series.label.as_str() {
        "" => series.title(),
        label => format!("{label}: {}", series.title()),
    }
}

fn overview(all: &[Series]) -> String {
    let columns = Table::new().text_column("").number_column("size");
    let mut table = HEADLINE
        .iter()
        .fold(columns, |table, metric| table.number_column(metric.label()));
    for series in all {
        if let Some((size, repeats)) = headline(series) {
            let figures = HEADLINE.map(|metric| brief(metric, &repeats).unwrap_or_default());
            table.row(
                [heading(series), units::bytes(size)]
                    .into_iter()
                    .chain(figures),
            );
        }
    }
    if table.is_empty() {
        String::new()
    } else {
        html::table(&table)
    }
}

fn tiles(series: &Series) -> String {
    let Some((size, repeats)) = headline(series) else {
        return String::new();
    };
    let (size, runs) = (units::bytes(size), repeats.results().len());
    let mut html = String::from("<dl class=\"tiles\">\n");
    for metric in HEADLINE {
        let Some(value) = brief(metric, &repeats) else {
            continue;
        };
        html += &format!(
            "<div><dt>{} at {size}</dt><dd>{value}</dd></div>\n",
            metric.label()
        );
    }
    html += "</dl>\n";
    if runs > 1 {
        html += &format!("<p class=\"faint\">Each is the median of {runs} runs.</p>\n");
    }
    html
}

fn results(series: &Series) -> String {
    let mut html = format!(
        "<h3>{}</h3>\n<p class=\"faint\">{}</p>\n{}",
        escape(&heading(series)),
        escape(&series.conditions()),
        html::table(&text::table(series))
    );
    let mut spikes = Table::new()
        .number_column("bytes")
        .text_column("slowest rounds")
        .text_column("port counters that moved");
    for result in series
        .results
        .iter()
        .filter(|r| !r.slowest.is_empty() || !r.moved_counters().is_empty())
    {
        spikes.row([
            result.size.to_string(),
            text::slowest_rounds(result, 3),
            result.moved_counters(),
        ]);
    }
    if !spikes.is_empty() {
        // Counters that moved mean retransmits or errors, which nobody should have to look for.
        let open = if series.results.iter().all(|r| r.moved_counters().is_empty()) {
            ""
        } else {
            " open"
        };
        html += &format!(
            "<details{open}><summary>Slowest rounds and port counters</summary>\n{}</details>\n",
            html::table(&spikes)
        );
    }
    html
}

/// One column for each source that knows its setting.
fn setting(sources: &[Source]) -> String {
    let columns: Vec<_> = sources
        .iter()
        .map(|source| source.run.circumstances())
        .collect();
    let mut table = Table::new().text_column("");
    for source in sources {
        table = table.text_column(&source.name);
    }
    for (index, (name, _)) in columns.first().into_iter().flatten().enumerate() {
        let values: Vec<_> = columns
            .iter()
            .map(|items| items[index].1.clone().unwrap_or_default())
            .collect();
        if values.iter().any(|value| !value.is_empty()) {
            table.row([name.to_string()].into_iter().chain(values));
        }
    }
    if table.is_empty() {
        String::new()
    } else {
        html::table(&table)
    }
}
