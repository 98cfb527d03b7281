//! One QEMU guest.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};

use super::cache::{self, Key};
use super::message::Action;
use super::network::Drain;
use super::{Arch, Installed, Kernel, Lab, OUTPUT, REPO, System, host, script};
use crate::{files, step};

/// Warnings and worse reach the console, where the host looks for splats.
const KERNEL_ARGUMENTS: &str = "loglevel=5 oops=panic log_buf_len=4M mitigations=off nokaslr \
    cryptomgr.notests net.ifnames=0 rdinit=/init";
/// The clock options keep a guest that a busy host starves from distrusting its timers.
const PC_ARGUMENTS: &str = "console=ttyS0 tsc=reliable no_timer_check 8250.nr_uarts=1";
const PC: &str = "-machine pc,i8042=off,smm=off,graphics=off -bios qboot.rom";
/// Parsing ACPI's tables is a large share of an emulated boot.
const SMALL_ACPI: &str = "-global PIIX4_PM.acpi-root-pci-hotplug=off \
    -global PIIX4_PM.acpi-pci-hotplug-with-bridge-support=off";
/// It checks signed pointers, by a cipher that is quick to emulate.
const ARM64: &str = "-machine virt,gic-version=3 -accel tcg,thread=multi \
    -cpu max,pauth-impdef=on,sve=off,sme=off";
/// Wider vector units are slow to emulate, and guests gain nothing from them. With `arat`
/// each CPU keeps to its own timer.
const EMULATED_CPU: &str = "Nehalem,+rdrand,+rdtscp,+arat";
/// With an MTU above Ethernet's and plain buffers, virtio-net uses no page pool. Linux 7.3's rxe frees
/// packets with interrupts off when a queue pair is flushed, and a page pool then trips lockdep.
const NETWORK_CARD: &str = "virtio-net-pci,netdev=eth,romfile=,mrg_rxbuf=off,host_mtu=1504";
const CABLE_ON_STDIN: &str = "dgram,id=eth,local.type=fd,local.str=0";
/// Sending to a socket that is not there loses the frame and keeps the link up.
const NO_CABLE: &str =
    "dgram,id=eth,local.type=unix,local.path=/tmp/eth,remote.type=unix,remote.path=/tmp/none";

/// What to boot, and what to run in it.
#[derive(Clone)]
pub struct Guest {
    pub system: System,
    /// The script's text; bash runs it unless it starts with `#!`. Without one the guest offers a prompt.
    pub script: Option<Vec<u8>>,
    pub cpus: u32,
    pub memory_mib: u32,
    pub kernel_arguments: Vec<String>,
    /// Whether emulated processors that spin for each other let the host run something else. It spoils timing.
    pub yields: bool,
    /// The addresses whose instructions [`Action::Trace`] lists, as QEMU's `-dfilter` takes them.
    pub traced: Option<String>,
    /// Further variables for the script.
    pub variables: Vec<(String, String)>,
    /// A root to boot in place of the lab's and the system's files. It needs bash, iproute2, kmod and
    /// the kernel's modules.
    pub root: Option<PathBuf>,
}

impl Guest {
    /// The processors that a guest has by default.
    pub const CPUS: u32 = 2;
    /// The memory that a guest has by default.
    pub const MEMORY_MIB: u32 = 1024;

    /// A guest of the default size.
    pub fn new(system: &System, script: impl Into<Vec<u8>>) -> Self {
        Self {
            system: system.clone(),
            script: Some(script.into()),
            cpus: Self::CPUS,
            memory_mib: Self::MEMORY_MIB,
            kernel_arguments: Vec::new(),
            yields: false,
            traced: None,
            variables: Vec::new(),
            root: None,
        }
    }

    /// Leaves the script and its environment where `main.sh` looks for them.
    fn write_orders(&self, dir: &Path, guests: usize) -> Result<()> {
        let mut environment = format!("GUESTS={guests}\n");
        let standard = self
            .system
            .variables()
            .map(|(name, value)| (name.to_owned(), value));
        for (name, value) in standard.chain(self.variables.iter().cloned()) {
            writeln!(environment, "{name}='{}'", value.replace('\'', r"'\''"))?;
        }
        files::write(&dir.join("environment"), environment)?;
        self.script
            .iter()
            .try_for_each(|script| files::write_program(&dir.join("script"), script))
    }
}

/// A running guest. Dropping it pulls the plug.
pub struct Machine {
    pub qemu: Child,
    dir: PathBuf,
    number: usize,
    cable: Option<OwnedFd>,
    drain: Option<Drain>,
}

impl Machine {
    /// Boots guest `number` of `guests`, with the session's files in `dir`.
    ///
    /// QEMU's standard output is the script's, and its standard error the kernel's console.
    /// A guest without a script has its console on the terminal.
    pub fn boot(
        lab: &Lab,
        guest: &Guest,
        dir: &Path,
        (number, guests): (usize, usize),
        cable: Option<OwnedFd>,
    ) -> Result<Self> {
        guest.write_orders(&dir.join(format!("shared/.lab/{number}")), guests)?;
        let mut qemu = qemu(lab, guest, dir, number)?;
        if guest.script.is_some() {
            qemu.stdin(Stdio::null());
        }
        match &cable {
            Some(cable) => qemu
                .args(["-netdev", CABLE_ON_STDIN])
                .stdin(cable.try_clone()?),
            None => qemu.args(["-netdev", NO_CABLE]),
        };
        if guest.script.is_some() {
            qemu.args(["-chardev", "file,id=console,path=/dev/stderr,append=on"]);
            qemu.args(["-chardev", "file,id=output,path=/dev/stdout,append=on"])
                .stdout(Stdio::piped());
            qemu.stderr(Stdio::piped());
        } else {
            qemu.args(["-chardev", "stdio,id=console,signal=off", "-no-reboot"]);
            qemu.args(["-chardev", "file,id=output,path=/session/1.output"]);
        }
        Ok(Self {
            qemu: qemu.spawn().context("cannot start bubblewrap")?,
            dir: dir.to_owned(),
            number,
            cable,
            drain: None,
        })
    }

    /// Does `action` through QEMU's monitor, and returns when it is done.
    pub fn act(&mut self, action: Action) -> Result<()> {
        let command = match action {
            Action::Freeze | Action::PowerOff => "stop",
            Action::Thaw => "cont",
            Action::Trace => {
                "stop\none-insn-per-tb on\nlogfile /dev/stdout\nlog exec,nochain\ncont"
            }
            Action::Untrace => "stop\nlog none\none-insn-per-tb off\ncont",
            Action::Reset => "system_reset\ncont",
        };
        self.drain = None;
        // A socket's path is limited to 108 bytes, and a clone may lie deeper than that.
        let dir = File::open(&self.dir)?;
        let mut monitor = UnixStream::connect(format!(
            "/proc/self/fd/{}/{}.monitor",
            dir.as_raw_fd(),
            self.number
        ))?;
        monitor.set_read_timeout(Some(Duration::from_secs(60)))?;
        writeln!(monitor, "{command}\ninfo status")?;
        let mut answer = Vec::new();
        while !String::from_utf8_lossy(&answer).contains("VM status") {
            let mut byte = [0];
            monitor
                .read_exact(&mut byte)
                .context("QEMU's monitor does not answer")?;
            answer.extend(byte);
        }
        if let (true, Some(cable)) = (action.halts(), &self.cable) {
            self.drain = Some(Drain::start(cable.try_clone()?));
        }
        Ok(())
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.qemu.kill().and_then(|()| self.qemu.wait()).ok();
    }
}

/// QEMU in a sandbox without a network, serving the guest's root from `/guest`.
fn qemu(lab: &Lab, guest: &Guest, dir: &Path, number: usize) -> Result<Command> {
    let installed = &guest.system.installed;
    let arch = installed.kernel.arch();
    if arch == Arch::Arm64 {
        lab.root.install(&["qemu-system-arm"])?;
    }
    let layers = match &guest.root {
        Some(root) => vec![root.clone()],
        None => [&[lab.guest_root(arch)?], installed.layers.as_slice()].concat(),
    };
    let mut sandbox = lab
        .sandbox()?
        .tree(&layers, "/guest")?
        .read(&lab.repo, format!("/guest{REPO}"))
        .read(&lab.output, format!("/guest{OUTPUT}"))
        .read(
            &installed.layers[0].join(format!("boot/vmlinuz-{}", installed.release)),
            "/vmlinuz",
        )
        .read(&initramfs(lab, installed)?, "/initramfs")
        .write(dir, "/session");
    let mut arguments = guest.kernel_arguments.clone();
    // Its rxe uses freed memory if the card still has a packet of a queue pair that is destroyed.
    if installed.kernel == Kernel::Bullseye {
        arguments.push("virtio_net.napi_tx=0".into());
    }
    let (machine, its_arguments) = match arch {
        Arch::Arm64 => (ARM64.to_owned(), "console=ttyAMA0"),
        Arch::X86_64 if host::has_kvm() => {
            sandbox = sandbox.device("/dev/kvm");
            (
                format!("{PC} {SMALL_ACPI} -accel kvm -cpu host"),
                PC_ARGUMENTS,
            )
        }
        Arch::X86_64 => {
            // A guest that measures this itself on a busy host can get a clock that runs wild.
            arguments.extend(host::tsc_khz().map(|khz| format!("tsc_early_khz={khz}")));
            let mut machine =
                format!("{PC} {SMALL_ACPI} -accel tcg,thread=multi -cpu {EMULATED_CPU}");
            if guest.yields && guest.cpus > 1 {
                sandbox = sandbox.read(&yielding_plugin(lab)?, "/plugin.so");
                machine += " -plugin /plugin.so";
            }
            (machine, PC_ARGUMENTS)
        }
    };

    let mut qemu = sandbox.command(format!("qemu-system-{}", arch.name()));
    qemu.args(["-nodefaults", "-no-user-config", "-display", "none"])
        .args(machine.split_whitespace())
        .args([
            "-smp",
            &guest.cpus.to_string(),
            "-m",
            &guest.memory_mib.to_string(),
        ])
        .args(["-kernel", "/vmlinuz", "-initrd", "/initramfs", "-append"])
        .arg(format!(
            "{its_arguments} {KERNEL_ARGUMENTS} lab_guest={number} {}",
            arguments.join(" ")
        ))
        .args([
            "-virtfs",
            "local,path=/guest,mount_tag=root,security_model=none,readonly=on,multidevs=remap",
        ])
        .args([
            "-virtfs",
            "local,path=/session/shared,mount_tag=shared,security_model=none",
        ])
        .args([
            "-device",
            &format!("{NETWORK_CARD},mac=52:54:00:00:00:{number:02x}"),
        ])
        .args([
            "-device",
            "virtio-serial-pci,max_ports=2",
            "-device",
            "virtserialport,chardev=output",
        ])
        .args(["-serial", "chardev:console"])
        .args([
            "-monitor",
            &format!("unix:/session/{number}.monitor,server=on,wait=off"),
        ])
        .args(guest.traced.iter().flat_map(|ranges| ["-dfilter", ranges]));
    Ok(qemu)
}

fn yielding_plugin(lab: &Lab) -> Result<PathBuf> {
    const NAME: &str = "yield-on-pause";
    let source = lab.repo.join(format!("scripts/lab/{NAME}.c"));
    let key = Key::of(files::read_bytes(&source)?);
    cache::once(&lab.output.join(format!("{NAME}.made")), key, || {
        let mut gcc = lab.sandbox()?.command("gcc");
        gcc.args(["-O2", "-Wall", "-Werror", "-shared", "-fPIC", "-o"])
            .args([format!("{OUTPUT}/{NAME}.so"), script(&format!("{NAME}.c"))]);
        step::run("building QEMU's plugin", &mut gcc)
    })?;
    Ok(lab.output.join(format!("{NAME}.so")))
}

fn initramfs(lab: &Lab, installed: &Installed) -> Result<PathBuf> {
    let name = format!("initramfs/{}", installed.kernel);
    let dir = lab.output.join(&name);
    let sources =
        ["init", "initramfs.sh"].map(|name| lab.repo.join("scripts/lab/guest").join(name));
    cache::once(
        &dir.join("made"),
        installed.key.and_files(&sources)?,
        || {
            let root = lab.guest_root(installed.kernel.arch())?;
            let sandbox = lab
                .sandbox_with(installed)?
                .read(&root.join("usr/bin/busybox"), "/run/busybox")
                .env("BUSYBOX", "/run/busybox")
                .env("OUT", format!("{OUTPUT}/{name}"));
            step::run(
                "making the initramfs",
                &mut sandbox.command(script("guest/initramfs.sh")),
            )
        },
    )?;
    Ok(dir.join("initramfs"))
}
