//! `cargo xtask demo`: the main job, between two guests.

use std::time::Duration;

use anyhow::Result;

use crate::files;
use crate::lab::{Event, Guest, Kernel, Lab, Parts, Plan};

/// Boots two guests, loads the module in both, and prints the client's kernel log.
pub fn run() -> Result<bool> {
    let lab = Lab::set_up()?;
    let system = lab.system(
        &lab.kernel(Kernel::Stock)?,
        Parts {
            module: true,
            rdmalat: None,
        },
    )?;
    let script = files::read_bytes(&lab.repo.join("scripts/lab/guest/demo.sh"))?;
    // With more processors than the host has, guests mostly measure its scheduler.
    let guest = Guest {
        cpus: 1,
        ..Guest::new(&system, script)
    };

    eprintln!(
        "booting two guests on Linux {}, joined by soft-RoCE",
        system.installed.release
    );
    let plan = Plan {
        name: "demo".into(),
        guests: vec![guest; 2],
        deadline: Duration::from_secs(300),
    };
    lab.run(&plan, |_, event| {
        if let Event::Output(line) = event {
            println!("{line}");
        }
    })?;
    Ok(true)
}
