//! The report as one self-contained page.

use rdmalat_term::table::Table;
use rdmalat_term::units;
use rdmalat_views::html::{self, Page, escape};

use super::grid::{Grid, Shade};
use super::wording;
use crate::report::{PairEntry, Report};

/// Rows of the heat map. More would be too small to point at.
const MAX_SIDE: usize = 96;
/// The heat map's side in pixels, and the bounds of a cell's.
const MAP_SIZE: usize = 780;
const LARGEST_CELL: usize = 44;
/// The pixels that a label takes: across, and along for each character.
const LINE_HEIGHT: usize = 14;
const CHARACTER_WIDTH: usize = 8;

/// The whole report.
pub fn page(report: &Report) -> String {
    let tone = if report.is_fine() { "good" } else { "bad" };
    let table = |table: Table| {
        if table.is_empty() {
            String::new()
        } else {
            html::table(&table)
        }
    };
    Page::new("RDMA fabric")
        .style(include_str!("page.css"))
        .html(&format!(
            "<p class=\"verdict {tone}\">{}</p>\n",
            escape(&report.verdict)
        ))
        .section("Findings", &findings(report))
        .section("Latency of each pair", &heat_map(report))
        .section("Notes", &notes(report))
        .section("Settings that differ", &table(wording::differences(report)))
        .section("Nodes that are alike", &table(wording::equal_nodes(report)))
        .section("The same on all", &table(wording::common(report)))
        .finish()
}

fn findings(report: &Report) -> String {
    let mut html = String::new();
    for entry in wording::entries(report) {
        let (subject, summary) = (escape(&entry.subject), escape(entry.summary));
        html += &format!(
            "<h3><span class=\"bad\">{subject}</span>: {summary}</h3>\n<dl class=\"finding\">"
        );
        for (label, line) in entry.lines {
            html += &format!("<dt>{label}</dt><dd>{}</dd>\n", escape(&line));
        }
        html += "</dl>\n";
    }
    html
}

fn notes(report: &Report) -> String {
    let items = wording::notes(report)
        .into_iter()
        .map(|note| format!("<li>{}</li>\n", escape(note)));
    match String::from_iter(items) {
        items if items.is_empty() => items,
        items => format!("<ul class=\"notes\">\n{items}</ul>\n"),
    }
}

fn heat_map(report: &Report) -> String {
    if report.pairs.is_empty() {
        return String::new();
    }
    let grid = Grid::of(report, MAX_SIDE);
    let cell = (MAP_SIZE / grid.labels.len()).min(LARGEST_CELL);
    let margin = (grid.labels.iter().map(String::len).max().unwrap_or(0) + 1) * CHARACTER_WIDTH;
    let side = margin + cell * grid.labels.len();
    let mut html = format!(
        "<svg class=\"map\" width=\"{side}\" viewBox=\"0 0 {side} {side}\" role=\"img\" \
         aria-label=\"Heat map of all pairs; the findings say the same in words\">\n"
    );
    for (row, label) in grid
        .labels
        .iter()
        .enumerate()
        .step_by(LINE_HEIGHT.div_ceil(cell))
    {
        let (middle, edge, label) = (margin + row * cell + cell / 2, margin - 6, escape(label));
        html += &format!(
            "<text x=\"{edge}\" y=\"{middle}\" text-anchor=\"end\">{label}</text>\
             <text transform=\"translate({middle} {edge}) rotate(-90)\">{label}</text>\n"
        );
    }
    for (row, cells) in grid.rows.iter().enumerate() {
        for (column, pair) in cells.iter().enumerate() {
            if let Some(pair) = pair {
                html += &square(pair, margin + column * cell, margin + row * cell, cell);
            }
        }
    }
    html += "</svg>\n<p class=\"legend\">";
    for (mark, name, colour) in Shade::ALL.map(Shade::look) {
        let (paper, ink) = (colour.hex(), colour.ink().hex());
        html +=
            &format!("<span><b style=\"background:{paper};color:{ink}\">{mark}</b>{name}</span> ");
    }
    html + &format!(
        "</p>\n<p class=\"faint\">Point at a cell for its figure; {}.</p>\n",
        grid.caption()
    )
}

fn square(pair: &PairEntry, x: usize, y: usize, cell: usize) -> String {
    let (mark, name, colour) = Shade::of(pair).look();
    let figure = match (pair.latency, pair.error) {
        (Some(latency), _) => format!("{} ({name})", units::time(latency.p50_us)),
        (_, error) => error.map_or(name.into(), ToString::to_string),
    };
    let title = escape(&format!("{} to {}: {figure}", pair.client, pair.server));
    let (size, fill) = (cell - 1, colour.hex());
    let mut svg = format!(
        "<rect x=\"{x}\" y=\"{y}\" width=\"{size}\" height=\"{size}\" fill=\"{fill}\"><title>{title}</title></rect>\n"
    );
    if cell >= LINE_HEIGHT {
        let (x, y, ink) = (x + cell / 2, y + cell / 2, colour.ink().hex());
        svg += &format!(
            "<text class=\"mark\" x=\"{x}\" y=\"{y}\" style=\"fill:{ink}\">{mark}</text>\n"
        );
    }
    svg
}
