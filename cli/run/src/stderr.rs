//! Messages for the person at the terminal. They never fail: the terminal may be gone by now.

use std::io::Write;

use rdmalat_report::{Failure, Terminal};

use crate::flags::in_flags;

/// Prints `text` after the program's name, with further lines indented.
pub(crate) fn say(text: &str) {
    let terminal = Terminal::stderr();
    let lines: Vec<_> = text.lines().map(|line| terminal.safe(line)).collect();
    let _ = writeln!(std::io::stderr(), "rdmalat: {}", lines.join("\n  "));
}

/// Prints why a run failed, naming flags where the engine names options.
pub(crate) fn complain(failure: &Failure) {
    // No errno stands behind a load failure, and its text already says what failed.
    say(&in_flags(&if failure.stage == "load" {
        failure.msg.clone()
    } else {
        failure.to_string()
    }));
}
