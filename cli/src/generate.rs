//! Shell completions and man pages, made from the same definitions as `--help`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;
use rdmalat_term::{FileKind, Outcome, OutputFile, Work, check_outputs, print_json};
use serde_json::json;

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  source <(rdmalat completions bash)
  rdmalat completions zsh > /usr/local/share/zsh/site-functions/_rdmalat
  rdmalat completions fish > ~/.config/fish/completions/rdmalat.fish";

const MAN_EXAMPLES: &str = "\
Examples:
  rdmalat man run | man -l -
  rdmalat man --dir /usr/local/share/man/man1";

const MAN_PAGE: FileKind = FileKind {
    name: "a man page",
    recognises: |start| start.lines().any(|line| line.starts_with(".TH ")),
};

/// Print the script that completes rdmalat's commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = COMPLETIONS_EXAMPLES)]
pub(crate) struct CompletionsArgs {
    /// The shell to write for
    shell: Shell,
    /// Print the script inside a JSON document
    #[arg(long)]
    json: bool,
}

impl CompletionsArgs {
    pub(crate) fn execute(self, mut cli: Command) -> anyhow::Result<Outcome> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut cli, "rdmalat", &mut script);
        print(&String::from_utf8(script)?, self.json.then_some("script"))
    }
}

/// Write the man pages
#[derive(clap::Args)]
#[command(after_help = MAN_EXAMPLES)]
pub(crate) struct ManArgs {
    /// Print this command's page [default: rdmalat's own]
    command: Option<String>,
    /// Write rdmalat.1 and a page for each command into this folder
    #[arg(long = "dir", value_name = "DIR", conflicts_with = "command")]
    folder: Option<PathBuf>,
    /// Print the files written, or the page, as a JSON document
    #[arg(long)]
    json: bool,
}

impl ManArgs {
    pub(crate) fn execute(self, cli: Command) -> anyhow::Result<Outcome> {
        let mut cli = cli.disable_help_subcommand(true);
        cli.build();
        let Some(folder) = self.folder else {
            let command = self.command.map_or(Ok(&cli), |name| {
                cli.find_subcommand(&name).with_context(|| {
                    format!("there is no command '{name}'; `rdmalat --help` lists them")
                })
            })?;
            return print(&page(command)?, self.json.then_some("page"));
        };
        std::fs::create_dir_all(&folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
        let mut files = Vec::new();
        let shown = cli
            .get_subcommands()
            .filter(|command| !command.is_hide_set());
        for command in std::iter::once(&cli).chain(shown) {
            let file = folder.join(Man::new(command.clone()).get_filename());
            let output = OutputFile {
                path: &file,
                kind: MAN_PAGE,
            };
            check_outputs([output], &[])?;
            output.write(page(command)?.as_bytes(), Work::Complete)?;
            files.push(file.display().to_string());
        }
        if self.json {
            print_json(&json!({ "files": files }))?;
        }
        Ok(Outcome::Fine)
    }
}

/// The page of one command. Its examples get a section of their own, with their layout kept.
fn page(command: &Command) -> anyhow::Result<String> {
    let examples = command
        .get_after_long_help()
        .or(command.get_after_help())
        .map(ToString::to_string);
    let bare = command.clone().after_help(None).after_long_help(None);
    let mut page = Vec::new();
    Man::new(bare)
        .source(concat!("rdmalat ", env!("CARGO_PKG_VERSION")))
        .render(&mut page)?;
    if let Some(examples) = examples {
        writeln!(page, ".SH EXAMPLES")?;
        for line in examples.lines().filter(|line| *line != "Examples:") {
            // As they are, roff would print a dash or a quote that no shell takes.
            let text = line
                .replace('\\', r"\e")
                .replace('-', r"\-")
                .replace('\'', r"\(aq");
            match line.chars().next() {
                None => writeln!(page, ".PP")?,
                Some(' ') => writeln!(page, ".nf\n{text}\n.fi")?,
                Some(_) => writeln!(page, "\\&{text}")?,
            }
        }
    }
    Ok(String::from_utf8(page)?)
}

fn print(text: &str, json_key: Option<&str>) -> anyhow::Result<Outcome> {
    match json_key {
        Some(key) => print_json(&json!({ key: text }))?,
        None => std::io::stdout().write_all(text.as_bytes())?,
    }
    Ok(Outcome::Fine)
}
