//! Checks a whole machine.

mod devices;

use std::collections::BTreeSet;

use rdmalat_host::index::Installed;
use rdmalat_host::module_name;
use rdmalat_loadcheck::finding::{Finding, Fix, Id, word};
use rdmalat_loadcheck::machine::Machine;
use rdmalat_loadcheck::module::{self, Subject, as_root, with_remedy};
use rdmalat_loadcheck::{Report, lore};
use rdmalat_term::units::count;

pub(crate) fn examine(machine: &Machine, report: &mut Report) {
    report.fact("Kernel", machine.kernel.describe());
    stack(machine, report);
    modules(machine, report);
    report.fact("Signing", signing(machine));
    report.fact("Build", buildability(machine));
    devices::examine(machine, report);
}

fn stack(machine: &Machine, report: &mut Report) {
    let name = machine.live_stack();
    let Some(survey) = machine.survey() else {
        return report.fact("Stack", name);
    };
    report.fact(
        "Stack",
        match &survey.verdict {
            _ if machine.lacks_stack() => name,
            Ok(choice) => format!("{name}; {}: {}", choice.confidence.word(), choice.reason),
            Err(no_fit) => format!("{name}; {}", no_fit.cause),
        },
    );
    // Without a vendor's stack, its left-over links mislead nobody who builds for inbox.
    let links = if survey.core.is_vendor {
        machine.wrong_defaults()
    } else {
        Vec::new()
    };
    for (link, fault) in &links {
        let cause = format!(
            "{} does not lead to the live stack's tree, so modules built through it fail to compile or to load.",
            link.display()
        );
        let fix = match (&survey.verdict, survey.live()) {
            (Err(obstacle), _) => with_remedy(Fix::new("That brings the right tree."), obstacle),
            (_, Some(live)) => Fix::new("Build with `rdmalat build DIR`, which ignores the link, or point it at the matching tree:")
                .run(as_root(format!("ln -sfn {} {}", word(&live.tree), word(link)))),
            _ => continue,
        };
        report
            .add([Finding::new(Id::MissingTree, "", cause, fix).evidence([format!("it {fault}")])]);
    }
    let is_reported = |note: &String| {
        links
            .iter()
            .any(|(link, _)| note.starts_with(&*link.to_string_lossy()))
    };
    let notes = survey
        .notes
        .iter()
        .filter(|note| !is_reported(note))
        .cloned();
    for note in notes.chain(machine.escaping_link().map(|hint| hint + ".")) {
        report.note(note);
    }
}

fn modules(machine: &Machine, report: &mut Report) {
    let mut checked = 0;
    for listed in machine
        .index
        .modules()
        .filter(|listed| may_use_rdma(machine, listed))
    {
        match Subject::read(machine, machine.root(), &listed.path) {
            Ok(subject)
                if subject.concerns_rdma(machine)
                    || lore::CORE_MODULES.contains(&listed.name.as_str()) =>
            {
                module::check(machine, &subject, report);
                checked += 1;
            }
            Ok(_) => {}
            Err(error) => module::unreadable(machine, &listed.name, &error, report),
        }
    }
    for file in machine.files() {
        let is_unlisted = machine.index.get(&module_name(file)).is_none();
        if is_unlisted
            && Subject::read(machine, machine.root(), file)
                .is_ok_and(|subject| subject.concerns_rdma(machine))
        {
            report.add([module::not_indexed(machine, file)]);
        }
    }
    let faulty: BTreeSet<_> = report
        .findings
        .iter()
        .filter_map(|finding| finding.module.as_ref())
        .collect();
    let (installed, faulty) = (
        count(machine.index.modules().count(), "module"),
        faulty.len(),
    );
    report.fact(
        "Modules",
        format!("{installed} in all, {checked} of them for RDMA, {faulty} with a fault"),
    );
}

/// Whether a module is worth opening. Decompressing every one is what makes `depmod` slow, and for
/// the kernel's own it has recorded the answer.
fn may_use_rdma(machine: &Machine, listed: &Installed) -> bool {
    let is_core = |name: &String| lore::CORE_MODULES.contains(&name.as_str());
    let path = listed
        .path
        .strip_prefix(machine.index.dir())
        .unwrap_or(&listed.path)
        .to_string_lossy();
    !machine.has_full_index()
        || !machine.is_kernels_own(&listed.path)
        || machine.index.is_builtin("ib_core")
        || listed.dependencies.iter().any(is_core)
        || path.contains("infiniband")
        || path.contains("rdma")
}

fn signing(machine: &Machine) -> String {
    let signing = &machine.signing;
    let secure_boot = match signing.secure_boot {
        Some(true) => "Secure Boot is on",
        Some(false) => "Secure Boot is off",
        None if !machine.kernel.is_running => "Secure Boot cannot be seen",
        None if machine.root().is_dir("/sys/firmware/efi") => "Secure Boot's state cannot be read",
        None => "no UEFI, so no Secure Boot",
    };
    match &signing.enforcement {
        Some(enforcement) => format!(
            "{secure_boot}; modules must be signed ({})",
            enforcement.evidence
        ),
        None => format!("{secure_boot}; nothing seen demands signed modules"),
    }
}

/// Whether our own module can be built, as a clause.
pub(crate) fn buildability(machine: &Machine) -> String {
    match machine.survey().map(|survey| survey.build_obstacle()) {
        None => "unknown, since the stack's files cannot be read".to_owned(),
        Some(Some(obstacle)) => format!(
            "ib_rdma_lat.ko cannot be built here: {}. Fix: {}",
            obstacle.cause, obstacle.fix
        ),
        Some(None) if machine.root().is_system() => "ib_rdma_lat.ko can be built here".to_owned(),
        Some(None) => {
            "the kernel and headers suit ib_rdma_lat.ko; compilers under --root are not tried"
                .to_owned()
        }
    }
}
