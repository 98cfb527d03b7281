//! Checks that a `Module.symvers` has the columns that this kernel's modpost reads.

use std::path::Path;

use rdmalat_host::symvers::Format;
use rdmalat_host::{Root, Symvers};
use rdmalat_loadcheck::Report;
use rdmalat_loadcheck::finding::{Finding, Fix, Id, word};
use rdmalat_loadcheck::machine::Machine;
use rdmalat_term::units::count;

/// An awk program that brings any line to CRC, symbol, module, export type, namespace.
const NORMALISE: &str = r#"{ sub(/\r$/, "") } $5 ~ /^EXPORT_/ { $0 = $1 " " $2 " " $4 " " $5 " " $3 } NF == 3 { $4 = "EXPORT_SYMBOL" }"#;

pub(crate) fn examine(
    machine: &Machine,
    home: &Root,
    path: &Path,
    report: &mut Report,
) -> anyhow::Result<()> {
    let text = home.read_text(path)?;
    let (shown, release) = (path.display(), &machine.kernel.release);
    let wanted = machine
        .symvers_format()
        .unwrap_or(match machine.kernel.version() {
            version if version < (5, 4) => Format::FourColumns,
            _ => Format::NamespaceLast,
        });
    let (order, fields) = match wanted {
        Format::ThreeColumns | Format::FourColumns => {
            ("CRC, symbol, module, export type", "$1, $2, $3, $4")
        }
        Format::NamespaceThird => (
            "CRC, symbol, namespace, module, export type",
            "$1, $2, $5, $3, $4",
        ),
        Format::NamespaceLast => (
            "CRC, symbol, module, export type, namespace",
            "$1, $2, $3, $4, $5",
        ),
    };
    let is_accepted = |line: &str| {
        let found = Symvers::parse(line)
            .ok()
            .and_then(|one| Some(one.entries().next()?.format));
        found == Some(wanted)
            || wanted == Format::FourColumns && found == Some(Format::ThreeColumns)
    };
    let Some((line, number)) = text.lines().zip(1..).find(|(line, _)| !is_accepted(line)) else {
        let summary = format!(
            "{shown} has {} in the format of kernel {release}.",
            count(text.lines().count(), "line")
        );
        report.verdict(shown, None, summary);
        return Ok(());
    };
    let cause = match line.split('\t').count() {
        found if found == wanted.columns() => {
            format!("Line {number} of {shown} has other fields than kernel {release} wants.")
        }
        found => format!(
            "Line {number} of {shown} has {}; kernel {release} wants {}.",
            count(found, "field"),
            wanted.columns()
        ),
    };
    let (file, new) = (word(path), word(path.with_extension("new")));
    let fix = Fix::new("Have whatever writes the file write those fields. To mend this copy:")
        .run(format!(
            "awk -v OFS='\\t' '{NORMALISE} NF {{ print {fields} }}' < {file} > {new}"
        ))
        .run(format!("mv {new} {file}"));
    let evidence = [
        format!(
            "the line is: {}",
            String::from_iter(line.replace('\t', "<TAB>").chars().take(200))
        ),
        format!("modpost wants, separated by tabs: {order}"),
    ];
    report.add([Finding::new(Id::BadSymvers, "", cause, fix).evidence(evidence)]);
    report.verdict(&shown, None, format!("modpost will reject {shown}."));
    Ok(())
}
