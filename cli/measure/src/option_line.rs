//! A line of options, as `insmod` and the control device take it.

use std::fmt;

use anyhow::anyhow;
use ib_rdma_lat::logic::errno::Errno;
use ib_rdma_lat::logic::options::{DECLARATIONS, Options};
use rdmalat_model::{Failure, Stage};

/// Options in the order given, each key once. The library's parser alone judges them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OptionLine(Vec<(String, String)>);

impl OptionLine {
    /// A line without options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets `key`, replacing its earlier value.
    pub fn with(mut self, key: &str, value: impl fmt::Display) -> Self {
        self.take(key);
        self.0.push((key.to_owned(), value.to_string()));
        self
    }

    /// Sets `key` if there is a `value`.
    pub fn with_some(self, key: &str, value: Option<impl fmt::Display>) -> Self {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    /// Removes `key` and gives its value.
    pub fn take(&mut self, key: &str) -> Option<String> {
        let index = self.0.iter().position(|(known, _)| known == key)?;
        Some(self.0.remove(index).1)
    }

    /// The value of `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.pairs()
            .find(|&(known, _)| known == key)
            .map(|(_, value)| value)
    }

    fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// What the module will make of the line, or why it will refuse it.
    pub fn parse(&self) -> Result<Options, Failure> {
        let refusal = |why: String| Failure::new(Stage::Options, Errno::EINVAL, why);
        let options = Options::from_pairs(self.pairs()).map_err(|why| refusal(why.to_string()))?;
        // On the line, a value with a space in it would turn into two options.
        match self
            .pairs()
            .find(|(_, value)| value.contains(char::is_whitespace))
        {
            Some((key, value)) => Err(refusal(format!("{key}={value} has a space in it"))),
            None => Ok(options),
        }
    }
}

impl fmt::Display for OptionLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<_> = self
            .pairs()
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        f.write_str(&words.join(" "))
    }
}

/// What the engine will make of `line`, or a usage error.
pub fn checked(line: &OptionLine) -> anyhow::Result<Options> {
    line.parse()
        .map_err(|failure| anyhow!(in_flags(&failure.msg)))
}

/// Respells each `ib_port=1` in a message about options as the flag `--ib-port=1`.
pub fn in_flags(message: &str) -> String {
    let respell = |word: &str| match word.split_once('=') {
        Some((key, value)) if DECLARATIONS.iter().any(|option| option.key == key) => {
            format!("--{}={value}", key.replace('_', "-"))
        }
        _ => word.to_owned(),
    };
    message
        .split(' ')
        .map(respell)
        .collect::<Vec<_>>()
        .join(" ")
}
