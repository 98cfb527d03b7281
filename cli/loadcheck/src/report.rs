//! The whole answer, and how it is printed.

use std::collections::BTreeMap;
use std::io::{self, Write};

use rdmalat_host::devices::Device;
use rdmalat_term::printable;
use rdmalat_term::units::count;
use serde::Serialize;

use crate::finding::Finding;

/// Text is wrapped to this many columns. Commands never are.
const WIDTH: usize = 100;
const LABEL_WIDTH: usize = 12;
/// How many symbols a finding lists in text; JSON has them all.
const SYMBOLS_SHOWN: usize = 16;
/// How many findings of one kind a whole-machine check spells out in text.
const ALIKE_SHOWN: usize = 3;

/// Everything that one call of doctor found.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// The faults.
    pub findings: Vec<Finding>,
    /// The verdict on each thing that was asked about.
    pub checked: Vec<Verdict>,
    /// What the machine is like, from a whole-machine check.
    pub facts: Vec<Fact>,
    /// Its RDMA devices, from a whole-machine check.
    pub devices: Vec<Device>,
    /// What could not be seen, and what is worth knowing but no fault.
    pub notes: Vec<String>,
}

/// The verdict on a module, a program or a log.
#[derive(Debug, Serialize)]
pub struct Verdict {
    /// The file.
    pub target: String,
    /// For a module, whether the kernel will accept it; otherwise, or if that is open, `None`.
    pub loads: Option<bool>,
    /// One sentence.
    pub summary: String,
}

/// One line about the machine.
#[derive(Debug, Serialize)]
pub struct Fact {
    /// What it is about.
    pub topic: &'static str,
    /// What was seen.
    pub text: String,
}

impl Report {
    /// Adds findings that are not there yet: many modules can share one faulty dependency.
    pub fn add(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            if !self.findings.contains(&finding) {
                self.findings.push(finding);
            }
        }
    }

    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub fn fact(&mut self, topic: &'static str, text: impl Into<String>) {
        let text = text.into();
        self.facts.push(Fact { topic, text });
    }

    pub fn verdict(&mut self, target: impl ToString, loads: Option<bool>, summary: String) {
        self.checked.push(Verdict {
            target: target.to_string(),
            loads,
            summary,
        });
    }

    /// Prints the report for people. No text from a file reaches `out` unescaped.
    pub fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        for fact in &self.facts {
            labelled(out, fact.topic, &fact.text)?;
        }
        for verdict in &self.checked {
            writeln!(out, "{}", printable(&verdict.summary))?;
        }
        let mut abridged = BTreeMap::new();
        for (index, finding) in self.findings.iter().enumerate() {
            let earlier = self.findings[..index].iter().filter(|f| f.id == finding.id);
            // A vendor's stack displaces dozens of modules, all for the same reason.
            if self.facts.is_empty() || finding.module.is_none() || earlier.count() < ALIKE_SHOWN {
                writeln!(out)?;
                write_finding(out, finding)?;
            } else {
                let alike: &mut Vec<_> = abridged.entry(finding.id).or_default();
                alike.extend(finding.module.as_deref());
            }
        }
        for (id, modules) in abridged {
            writeln!(out)?;
            let list = modules.join(" ");
            let text = format!("Also: {list}. `rdmalat doctor NAME` or --json has the details.");
            wrapped(out, &format!("[{id}] "), &text)?;
        }
        if !self.notes.is_empty() {
            writeln!(out)?;
        }
        for note in &self.notes {
            labelled(out, "Note", note)?;
        }
        match self.findings.len() {
            0 => writeln!(out, "\nNo fault found."),
            found => writeln!(out, "\n{} found.", count(found, "fault")),
        }
    }
}

fn write_finding(out: &mut impl Write, finding: &Finding) -> io::Result<()> {
    writeln!(out, "[{}] {}", finding.id, printable(&finding.cause))?;
    if !finding.symbols.is_empty() {
        let (shown, hidden) = (finding.symbols).split_at(finding.symbols.len().min(SYMBOLS_SHOWN));
        let more = match hidden.len() {
            0 => String::new(),
            more => format!(" and {more} more (--json lists all)"),
        };
        labelled(out, "  Symbols", &(shown.join(" ") + &more))?;
    }
    for (index, fact) in finding.evidence.iter().enumerate() {
        let label = if index == 0 { "  Evidence" } else { "" };
        wrapped(out, &format!("{label:LABEL_WIDTH$}- "), fact)?;
    }
    labelled(out, "  Fix", &finding.fix.advice)?;
    for command in &finding.fix.commands {
        writeln!(out, "{:LABEL_WIDTH$}  {}", "", printable(command))?;
    }
    Ok(())
}

fn labelled(out: &mut impl Write, label: &str, text: &str) -> io::Result<()> {
    wrapped(out, &format!("{label:LABEL_WIDTH$}"), text)
}

fn wrapped(out: &mut impl Write, prefix: &str, text: &str) -> io::Result<()> {
    let mut line = prefix.to_owned();
    for word in printable(text).split(' ') {
        if line.len() > prefix.len() && line.len() + word.len() > WIDTH {
            writeln!(out, "{}", line.trim_end())?;
            line = " ".repeat(prefix.len());
        }
        line.extend([word, " "]);
    }
    writeln!(out, "{}", line.trim_end())
}
