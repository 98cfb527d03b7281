//! What every `rdmalat` command needs to talk to a terminal or a script.

#![forbid(unsafe_code)]

pub mod colour;
mod input;
mod output;
pub mod table;
mod terminal;
pub mod units;

use std::borrow::Cow;
use std::io::Write;

pub use input::{is_stdin, open_input, read_input};
pub use output::{FileKind, OutputFile, Work, check_outputs};
pub use terminal::{Terminal, Tone};

/// How a command that did its job ended. One that could not do it returns an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Exit status 0.
    Fine,
    /// A fault was found or a run failed: exit status 1.
    Fault,
}

impl Outcome {
    /// [`Outcome::Fine`] if `is_fine`, else [`Outcome::Fault`].
    pub fn fine_if(is_fine: bool) -> Self {
        if is_fine { Self::Fine } else { Self::Fault }
    }
}

/// Writes to standard error, after the program's name. It cannot fail: the terminal may be gone.
pub fn tell(text: &str) {
    for line in format!("rdmalat: {text}").lines() {
        let _ = writeln!(std::io::stderr(), "{}", printable(line));
    }
}

/// Spells out what could drive a terminal or reorder a line, for text from a file or a peer.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_hidden) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_hidden(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    Cow::Owned(shown)
}

fn is_hidden(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        // XML has no way to write these two.
        || matches!(character, '\u{fffe}' | '\u{ffff}')
}

/// Quotes `text` so that a POSIX shell reads it back as exactly one word.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "%+,-./:=@_".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(format!("'{}'", text.replace('\'', r"'\''")))
    }
}

/// Prints `value` as the command's one JSON document.
pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    let document = serde_json::to_string_pretty(value)?;
    writeln!(std::io::stdout(), "{document}")?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_spelled_out() {
        assert_eq!(printable("a\x1b[2Jb\u{202e}"), r"a\u{1b}[2Jb\u{202e}");
        assert_eq!(printable("1.3 µs"), "1.3 µs");
    }

    #[test]
    fn a_shell_reads_a_word_back_unchanged() {
        for text in ["plain.ko", "", "a b", "it's", "$(id);`id`", "~", "*"] {
            let script = format!("printf '[%s]' {}", shell_word(text));
            let output = std::process::Command::new("sh")
                .args(["-c", &script])
                .output()
                .unwrap();
            assert_eq!(
                String::from_utf8(output.stdout).unwrap(),
                format!("[{text}]")
            );
        }
    }
}
