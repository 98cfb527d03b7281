//! `rdmalat`: parses the command line and hands it to the crate that does the job.

#![forbid(unsafe_code)]

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use rdmalat_term::{Outcome, printable};

/// Measure RDMA latency from the kernel, and find out why RDMA modules do not load.
#[derive(Parser)]
#[command(name = "rdmalat", version)]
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
    };
    match outcome {
        Ok(Outcome::Fine) => ExitCode::SUCCESS,
        Ok(Outcome::Fault) => ExitCode::from(1),
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            for line in format!("rdmalat: {error:#}").lines() {
                eprintln!("{}", printable(line));
            }
            ExitCode::from(2)
        }
    }
}

/// `rdmalat report | head` is no failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe)
}
