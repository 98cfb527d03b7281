//! Checks that a `Module.symvers` has the columns that this kernel's modpost reads.

use std::path::Path;

use itertools::Itertools;
use rdmalat_host::symvers::Format;
use rdmalat_host::{Root, Symvers};
use rdmalat_loadcheck::Report;
use rdmalat_loadcheck::finding::{Finding, Fix, Id, word};
use rdmalat_loadcheck::machine::Machine;
use rdmalat_term::units::count;

const COLUMNS: [&str; 5] = ["CRC", "symbol", "module", "export type", "namespace"];
/// An awk program that brings any line to [`COLUMNS`].
const NORMALISE: &str = r#"{ sub(/\r$/, "") } $5 ~ /^EXPORT_/ { $0 = $1 " " $2 " " $4 " " $5 " " $3 } NF == 3 { $4 = "EXPORT_SYMBOL" }"#;

pub(crate) fn examine(
    machine: &Machine,
    home: &Root,
    path: &Path,
    report: &mut Report,
) -> anyhow::Result<()> {
    let text = home.read_text(path)?;
    let (shown, release) = (path.display(), &machine.kernel.release);
    let by_version = match machine.kernel.version() {
        version if version < (5, 4) => Format::FourColumns,
        _ => Format::NamespaceLast,
    };
    let wanted = machine.symvers_format().unwrap_or(by_version);
    let columns: &[usize] = match wanted {
        Format::ThreeColumns | Format::FourColumns => &[1, 2, 3, 4],
        Format::NamespaceThird => &[1, 2, 5, 3, 4],
        Format::NamespaceLast => &[1, 2, 3, 4, 5],
    };
    let order = columns.iter().map(|n| COLUMNS[n - 1]).join(", ");
    let fields = columns.iter().map(|n| format!("${n}")).join(", ");
    let is_accepted = |line: &str| {
        let parsed = Symvers::parse(line).unwrap_or_default();
        let found = parsed.entries().next().map(|entry| entry.format);
        found == Some(wanted)
            || wanted == Format::FourColumns && found == Some(Format::ThreeColumns)
    };
    let Some((line, number)) = text.lines().zip(1..).find(|(line, _)| !is_accepted(line)) else {
        let lines = count(text.lines().count(), "line");
        let summary = format!("{shown} has {lines} in the format of kernel {release}.");
        report.verdict(shown, None, summary);
        return Ok(());
    };
    let (found, right) = (line.split('\t').count(), wanted.columns());
    let fault = if found == right {
        format!("other fields than kernel {release} wants")
    } else {
        format!("{}; kernel {release} wants {right}", count(found, "field"))
    };
    let cause = format!("Line {number} of {shown} has {fault}.");
    let (file, new) = (word(path), word(path.with_extension("new")));
    let fix = Fix::new("Have whatever writes the file write those fields. To mend this copy:")
        .run(format!(
            "awk -v OFS='\\t' '{NORMALISE} NF {{ print {fields} }}' < {file} > {new}"
        ))
        .run(format!("mv {new} {file}"));
    let evidence = [
        format!("the line is: {:.200}", line.replace('\t', "<TAB>")),
        format!("modpost wants, separated by tabs: {order}"),
    ];
    report.add([Finding::new(Id::BadSymvers, "", cause, fix).evidence(evidence)]);
    report.verdict(&shown, None, format!("modpost will reject {shown}."));
    Ok(())
}
