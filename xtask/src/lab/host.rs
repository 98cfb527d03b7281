//! The little that the lab needs from the host: mmdebstrap, bubblewrap and a Debian mirror.

use std::env;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::step;

/// A Debian package, and the program or file that shows it is there.
pub struct Need {
    package: &'static str,
    evidence: &'static str,
}

/// For everything.
pub const SANDBOX: Need = Need {
    package: "bubblewrap",
    evidence: "bwrap",
};
const MMDEBSTRAP: Need = Need {
    package: "mmdebstrap",
    evidence: "mmdebstrap",
};
const KEYRING: Need = Need {
    package: "debian-archive-keyring",
    evidence: "/usr/share/keyrings/debian-archive-keyring.gpg",
};

/// Whether xtask runs as root.
pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn is_present(program_or_file: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|dir| dir.join(program_or_file).exists())
}

/// Installs what is missing, through sudo unless xtask runs as root.
pub fn install(needs: &[Need]) -> Result<()> {
    let missing = needs.iter().filter(|need| !is_present(need.evidence));
    let packages = missing
        .map(|need| need.package)
        .collect::<Vec<_>>()
        .join(" ");
    if packages.is_empty() {
        return Ok(());
    }
    ensure!(
        is_present("apt-get") && (is_root() || is_present("sudo")),
        "install these packages, then run this again: {packages}"
    );
    // One unreachable third-party source fails the update, yet not the installation.
    let script = format!(
        "apt-get -q update; DEBIAN_FRONTEND=noninteractive \
         apt-get -q -y -o DPkg::Lock::Timeout=300 install --no-install-recommends {packages}"
    );
    let mut command = Command::new(sudo(&format!("install {packages}"))?.unwrap_or("env"));
    step::run(
        &format!("installing {packages}"),
        command.args(["sh", "-c", &script]),
    )
}

/// `sudo`, once the user has given any password; nothing for root.
fn sudo(purpose: &str) -> Result<Option<&'static str>> {
    if is_root() {
        return Ok(None);
    }
    eprintln!("sudo is needed to {purpose}");
    let granted = Command::new("sudo")
        .arg("true")
        .status()
        .is_ok_and(|status| status.success());
    ensure!(granted, "cannot {purpose} without sudo");
    Ok(Some("sudo"))
}

/// `sudo`, if mmdebstrap needs it.
pub fn sudo_for_mmdebstrap() -> Result<Option<&'static str>> {
    let unprivileged = is_present("newuidmap")
        && step::output(Command::new("mmdebstrap").args(["--unshare-helper", "true"])).is_ok();
    if unprivileged {
        Ok(None)
    } else {
        sudo("make the Debian root, as this user has no subordinate ids")
    }
}

/// Installs all that a first run needs in one go, and checks that the sandbox works.
pub fn prepare_first_run() -> Result<()> {
    if env::consts::ARCH != "x86_64" {
        bail!("the lab builds and boots x86-64 kernels, and needs an x86-64 host");
    }
    install(&[SANDBOX, MMDEBSTRAP, KEYRING])?;
    let trial = [
        "--unshare-net",
        "--unshare-pid",
        "--ro-bind",
        "/",
        "/",
        "--proc",
        "/proc",
        "true",
    ];
    step::output(Command::new("bwrap").args(trial))
        .map(drop)
        .context(
            "bubblewrap cannot make a sandbox; run as root, or allow unprivileged user namespaces \
         (on Ubuntu: sysctl kernel.apparmor_restrict_unprivileged_userns=0)",
        )
}

/// The mirror that the user named, or else a Debian host's own. Without one, mmdebstrap chooses.
pub fn debian_mirror() -> Option<String> {
    if let Ok(mirror) = env::var("IB_RDMA_LAT_MIRROR") {
        return Some(mirror);
    }
    let os = fs::read_to_string("/etc/os-release").ok()?;
    os.lines().find(|&line| line == "ID=debian")?;
    let codename = os
        .lines()
        .find_map(|line| line.strip_prefix("VERSION_CODENAME="))?;
    // Other vendors' archives use Debian's code names too, but have no such suite.
    let suite = format!("Release: {codename}-updates");
    let query = [
        "indextargets",
        "--no-release-info",
        "--format",
        "$(REPO_URI)",
        &suite,
    ];
    let sources = step::output(Command::new("apt-get").args(query)).ok()?;
    sources
        .lines()
        .find(|uri| uri.starts_with("http"))
        .map(str::to_owned)
}

/// The proxy settings of the environment, or else apt's.
pub fn proxies() -> Vec<(&'static str, String)> {
    let from_apt = |scheme: &str| {
        let query = [
            "dump",
            "--format",
            "%v",
            &format!("Acquire::{scheme}::Proxy"),
        ];
        step::output(Command::new("apt-config").args(query))
            .ok()
            .filter(|value| value.starts_with("http"))
    };
    [
        ("http_proxy", Some("http")),
        ("https_proxy", Some("https")),
        ("no_proxy", None),
    ]
    .into_iter()
    .filter_map(|(name, scheme)| Some((name, env::var(name).ok().or_else(|| from_apt(scheme?))?)))
    .collect()
}

/// Whether guests can use KVM. `/dev/kvm` can exist on a CPU that cannot run one.
pub fn has_kvm() -> bool {
    let cpus = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    env::var_os("IB_RDMA_LAT_NO_KVM").is_none()
        && cpus
            .split_whitespace()
            .any(|flag| flag == "vmx" || flag == "svm")
        && fs::File::options()
            .read(true)
            .write(true)
            .open("/dev/kvm")
            .is_ok()
}

/// The frequency of the time stamp counter, which an emulated guest shares. On such a CPU, Linux
/// derives its BogoMIPS from that.
pub fn tsc_khz() -> Option<u64> {
    let cpus = fs::read_to_string("/proc/cpuinfo").ok()?;
    let bogomips = cpus
        .lines()
        .find_map(|line| line.strip_prefix("bogomips"))?;
    let bogomips: f64 = bogomips.split_once(':')?.1.trim().parse().ok()?;
    cpus.contains(" constant_tsc ")
        .then_some((bogomips * 500.0) as u64)
}
