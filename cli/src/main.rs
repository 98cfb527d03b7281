//! `rdmalat`: parses the command line and hands it to the crate that does the job.

#![forbid(unsafe_code)]

mod generate;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use rdmalat_term::{Outcome, tell};

const EXAMPLES: &str = "\
Examples:
  rdmalat serve                  on one host
  rdmalat run node2              on the other
  rdmalat doctor                 when a module does not load
  rdmalat fabric 'node[01-24]'   find the bad nodes of a cluster

Exit status: 0 fine, 1 a fault was found or a run failed, 2 wrong usage or unreadable input.";

/// Measure RDMA latency from the kernel, and find out why RDMA modules do not load
#[derive(Parser)]
#[command(name = "rdmalat", version, after_help = EXAMPLES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<rdmalat_run::RunArgs>),
    Serve(Box<rdmalat_run::ServeArgs>),
    Report(rdmalat_report::ReportArgs),
    Compare(rdmalat_report::CompareArgs),
    Stacks(rdmalat_stacks::StacksArgs),
    Build(rdmalat_stacks::BuildArgs),
    Doctor(rdmalat_doctor::DoctorArgs),
    Fabric(Box<rdmalat_fabric::FabricArgs>),
    Completions(generate::CompletionsArgs),
    Man(generate::ManArgs),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Run(args) => args.execute(),
        Command::Serve(args) => args.execute(),
        Command::Report(args) => args.execute(),
        Command::Compare(args) => args.execute(),
        Command::Stacks(args) => args.execute(),
        Command::Build(args) => args.execute(),
        Command::Doctor(args) => args.execute(),
        Command::Fabric(args) => args.execute(),
        Command::Completions(args) => args.execute(Cli::command()),
        Command::Man(args) => args.execute(Cli::command()),
    };
    match outcome {
        Ok(Outcome::Fine) => ExitCode::SUCCESS,
        Ok(Outcome::Fault) => ExitCode::from(1),
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            tell(&format!("{error:#}"));
            ExitCode::from(if is_out_of_room(&error) { 1 } else { 2 })
        }
    }
}

/// `rdmalat report | head` is no failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe)
}

/// A full disk is no wrong usage.
fn is_out_of_room(error: &anyhow::Error) -> bool {
    use ErrorKind::{FileTooLarge, OutOfMemory, QuotaExceeded, StorageFull};
    error.downcast_ref::<std::io::Error>().is_some_and(|cause| {
        [StorageFull, QuotaExceeded, FileTooLarge, OutOfMemory].contains(&cause.kind())
    })
}
