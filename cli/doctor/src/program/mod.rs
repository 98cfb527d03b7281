//! Finds `ibv_*` references that will bind to libibverbs' 1.0 compatibility code.
//!
//! The loader gives a reference without a version the oldest definition. A library linked without
//! `-libverbs` has such references, and so calls code made for the structures of 2006.

mod elf;
mod search;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rdmalat_host::Root;
use rdmalat_loadcheck::Report;
use rdmalat_loadcheck::finding::{Finding, Fix, Id, listing, word};
use rdmalat_term::units::count;

use elf::OLD_VERSION;
use search::Search;

pub use elf::Linking;

pub(crate) const LINK_ADVICE: &str = "Link it again with -libverbs after its object files \
    (-Wl,--no-undefined makes the linker catch this).";

const LIBIBVERBS: &str = "libibverbs.so.1";
/// How many libraries of one program are followed.
const LIBRARY_LIMIT: usize = 2_000;

/// The functions that rdma-core has at 1.0 beside a newer default, without their `ibv_`. Used
/// where the library itself is not installed.
const SUPERSEDED: &str = "ack_async_event ack_cq_events alloc_pd attach_mcast close_device \
    create_ah create_cq create_qp create_srq dealloc_pd dereg_mr destroy_ah destroy_cq destroy_qp \
    destroy_srq detach_mcast free_device_list get_async_event get_cq_event get_device_guid \
    get_device_list get_device_name modify_qp modify_srq open_device query_device query_gid \
    query_pkey query_port query_qp query_srq reg_mr resize_cq";

/// A program or a library.
struct Object {
    root: Root,
    path: PathBuf,
    linking: Linking,
}

fn read(root: &Root, path: &Path) -> rdmalat_host::Result<Object> {
    let file = object::ReadCache::new(root.open(path)?);
    Ok(Object {
        root: root.clone(),
        linking: Linking::parse(&file).map_err(|reason| reason.at(path))?,
        path: root.resolve(path)?,
    })
}

/// Checks the file `path` under `home`, and the libraries that it would get on `machine`.
pub(crate) fn examine(
    machine: &Root,
    home: &Root,
    path: &Path,
    report: &mut Report,
) -> anyhow::Result<()> {
    let target = read(home, path)?;
    let shown = path.display();
    if !target.linking.is_dynamic {
        let summary =
            format!("{shown} has no table of dynamic symbols, so there is nothing to check.");
        report.verdict(shown, None, summary);
        return Ok(());
    }
    let search = Search::new(machine);
    let objects = with_libraries(target, &search, report);
    let is_verbs = |object: &&Object| file_name(&object.path).starts_with("libibverbs.so");
    let installed = search.find(LIBIBVERBS, &objects[0]);
    let verbs = objects.iter().find(is_verbs).or(installed.as_ref());

    let check = |object| old_bindings(object, verbs);
    let findings: Vec<_> = objects.iter().filter_map(check).collect();
    let references = objects.iter().flat_map(|object| &object.linking.references);
    let references = references.count();
    let summary = match (findings.is_empty(), references) {
        (false, _) => format!("{shown} will call libibverbs' 1.0 compatibility code."),
        (true, 0) => format!("{shown} and its libraries have no ibv_* reference."),
        (true, _) => format!(
            "{shown} and its libraries have {}; none binds to compatibility code.",
            count(references, "ibv_* reference")
        ),
    };
    report.verdict(shown, None, summary);
    report.add(findings);
    report.note("Libraries that a program opens with dlopen are not seen; give those by name.");
    Ok(())
}

/// `target`, then every library that it needs, directly or not.
fn with_libraries(target: Object, search: &Search, report: &mut Report) -> Vec<Object> {
    let mut objects = vec![target];
    let mut seen = BTreeSet::new();
    let mut unseen = Vec::new();
    let mut next = 0;
    while next < objects.len() {
        for name in objects[next].linking.needed.clone() {
            if seen.len() < LIBRARY_LIMIT && seen.insert(name.clone()) {
                // A library's own libraries are often found only through the program's path.
                let find_for = |user: usize| search.find(&name, &objects[user]);
                match find_for(next).or_else(|| find_for(0)) {
                    Some(library) => objects.push(library),
                    None => unseen.push(name),
                }
            }
        }
        next += 1;
    }
    if !unseen.is_empty() {
        let names = listing(unseen);
        report.note(format!("Not found, and so not checked: {names}."));
    }
    objects
}

fn old_bindings(object: &Object, verbs: Option<&Object>) -> Option<Finding> {
    let is_superseded = |name: &str| match verbs {
        Some(library) => library.linking.superseded.contains(name),
        None => SUPERSEDED
            .split(' ')
            .any(|known| name.strip_prefix("ibv_") == Some(known)),
    };
    let linking = &object.linking;
    let mut old = Vec::from_iter(&linking.references);
    old.retain(|(name, version)| {
        version.as_deref().is_none_or(|v| v == OLD_VERSION) && is_superseded(name)
    });
    let (example, version) = old.first()?;
    let name = file_name(&object.path);
    let (reason, asks) = match version {
        None => (
            "was linked without libibverbs' symbol versions",
            "no version, and the loader then takes the oldest",
        ),
        Some(_) => ("was linked against libibverbs 1.0", OLD_VERSION),
    };
    let cause = format!(
        "{name} {reason}, so {} will bind to the 1.0 compatibility code, whose structures differ from the headers'.",
        count(old.len(), "ibv_* reference")
    );
    let shared = if linking.is_program { "" } else { "-shared " };
    let (new, output) = (word(format!("{name}.new")), word(&*name));
    let fix = Fix::new(format!(
        "{LINK_ADVICE} For a plain build, in the directory with those files:"
    ))
    .run(format!("cc {shared}-o {new} ./*.o -libverbs"))
    .run(format!("mv {new} {output}"));
    let library = verbs.map_or("rdma-core".into(), |library| library.path.to_string_lossy());
    let mut evidence = vec![
        format!("in {}, {example} asks for {asks}", object.path.display()),
        format!("{library} has {example}@{OLD_VERSION} beside a newer default"),
    ];
    if !linking.needed.iter().any(|needed| needed == LIBIBVERBS) {
        evidence.push(format!(
            "{LIBIBVERBS} is not among the libraries that it needs"
        ));
    }
    let finding = Finding::new(Id::OldVerbsAbi, &name, cause, fix).evidence(evidence);
    Some(finding.symbols(old.iter().map(|(name, _)| name)))
}

fn file_name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}
