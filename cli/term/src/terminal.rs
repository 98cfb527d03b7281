//! What the other end of an output stream can show.

use std::env;
use std::io::IsTerminal;
use std::os::fd::AsFd;

/// How text stands out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    /// Not at all.
    #[default]
    Plain,
    /// The figure to read first.
    Strong,
    /// Of little weight.
    Faint,
    /// Part of a drawing.
    Accent,
    /// Good news.
    Good,
    /// Bad news.
    Bad,
}

/// What an output stream can show. The default is a pipe: plain ASCII of any width.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terminal {
    /// A person is watching.
    pub interactive: bool,
    /// It takes colour codes, and `NO_COLOR` is not set.
    pub colour: bool,
    /// Its locale is UTF-8.
    pub unicode: bool,
    /// Its columns, or 0 for a pipe.
    pub width: usize,
}

impl Terminal {
    /// Standard output.
    pub fn stdout() -> Self {
        Self::of(std::io::stdout())
    }

    /// Standard error.
    pub fn stderr() -> Self {
        Self::of(std::io::stderr())
    }

    fn of(stream: impl IsTerminal + AsFd) -> Self {
        if !stream.is_terminal() {
            return Self::default();
        }
        let set = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let locale = set("LC_ALL").or(set("LC_CTYPE")).or(set("LANG"));
        let columns = rustix::termios::tcgetwinsize(stream).map_or(0, |size| size.ws_col);
        Self {
            interactive: true,
            colour: set("NO_COLOR").is_none() && set("TERM").is_some_and(|name| name != "dumb"),
            unicode: locale
                .is_some_and(|name| name.to_lowercase().replace('-', "").contains("utf8")),
            width: if columns == 0 { 80 } else { columns.into() },
        }
    }

    /// Text from anywhere, made printable, with `µ` as `u` where it cannot be shown.
    pub fn safe(&self, text: &str) -> String {
        let text = crate::printable(text);
        if self.unicode {
            text.into_owned()
        } else {
            text.replace('µ', "u")
        }
    }

    /// Text from anywhere as a line of its own, in the colour of `tone`.
    pub fn line(&self, tone: Tone, text: &str) -> String {
        self.paint(tone, &self.safe(text)) + "\n"
    }

    /// `text` in the colour of `tone`, if there are colours.
    pub fn paint(&self, tone: Tone, text: &str) -> String {
        let code = match tone {
            _ if !self.colour || text.is_empty() => return text.to_owned(),
            Tone::Plain => return text.to_owned(),
            Tone::Strong => "1",
            Tone::Faint => "2",
            Tone::Accent => "36",
            Tone::Good => "32",
            Tone::Bad => "1;31",
        };
        format!("\x1b[{code}m{text}\x1b[0m")
    }
}
