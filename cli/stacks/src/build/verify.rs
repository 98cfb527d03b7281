//! Checks that a built module has one stack's headers and the same stack's symbol versions.

use std::collections::BTreeSet;

use rdmalat_host::{Module, Root, Symvers};
use rdmalat_stack_survey::Stack;
use rdmalat_stack_survey::build_records::compiled_verbs_headers;

/// What is wrong with `module` as a client of `stack`, a sentence each. `kernel` has the rest.
pub(super) fn faults(module: &Module, stack: &Stack, kernel: &Symvers) -> Vec<String> {
    let mut faults = Vec::new();
    let mut report = |what: String, symbols: Vec<&str>| {
        if !symbols.is_empty() {
            faults.push(format!("{what}: {}", symbols.join(", ")));
        }
    };

    let names = || module.imports.iter().map(|import| import.name.as_str());
    let has_other_crc = |name: &&str| {
        let expected = stack.symvers.crc(name).or_else(|| kernel.crc(name));
        expected.is_some() && module.versions.get(*name).copied() != expected
    };
    report(
        format!("it was not given the CRCs of {}", stack.name()),
        names().filter(has_other_crc).collect(),
    );

    // modpost falls back on the kernel's entry, though the module that has it will not be loaded.
    let replaced: BTreeSet<_> = stack.symvers.entries().map(|e| &e.module).collect();
    let is_dropped = |name: &&str| {
        let owner = kernel.get(name).map(|entry| &entry.module);
        stack.symvers.get(name).is_none() && owner.is_some_and(|owner| replaced.contains(owner))
    };
    report(
        format!("it needs what inbox exports and {} does not", stack.name()),
        names().filter(is_dropped).collect(),
    );

    for header in compiled_verbs_headers(&Root::system(), &module.path) {
        if !stack.has_verbs_header(&header) {
            faults.push(format!(
                "it was compiled with {} instead of {}, so it would load and then crash; take \
                 that folder out of the Makefile's include flags",
                header.display(),
                stack.verbs_header.display()
            ));
        }
    }
    faults
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use rdmalat_host::testing::{FakeMachine, FakeModule};

    use super::*;

    /// The faults of a client that imports `symbol`, compiled with the header in `tree`.
    fn faults_of(symbol: &str, crc: u32, tree: &str) -> String {
        let inbox = FakeModule::new("ib_core")
            .export("ib_register_client", 1)
            .export("ib_gone", 2);
        let vendor = FakeModule::new("ib_core").export("ib_register_client", 3);
        let machine = FakeMachine::new("6.12.0");
        let header = |tree| machine.outside(format!("{tree}/include/rdma/ib_verbs.h"));
        machine
            .write("/vendor/Module.symvers", vendor.symvers())
            .write("/vendor/include/rdma/ib_verbs.h", "")
            .write("/build/sub/client.mod", "sub/main.o\n")
            .write(
                "/build/sub/.main.o.cmd",
                format!("  {} \\\n", header(tree).display()),
            )
            .write("/build/sub/.unused.o.cmd", "  include/rdma/ib_verbs.h \\\n")
            .install(
                "/build/sub/client.ko",
                &FakeModule::new("client").import(symbol, crc),
            );
        let stack = Stack::vendor(&machine.root(), Path::new("/vendor")).unwrap();
        let module =
            Module::read(&Root::system(), machine.outside("/build/sub/client.ko")).unwrap();
        faults(&module, &stack, &Symvers::parse(&inbox.symvers()).unwrap()).join("\n")
    }

    #[test]
    fn one_stacks_headers_and_crcs_pass() {
        assert_eq!(faults_of("ib_register_client", 3, "/vendor"), "");
    }

    #[test]
    fn each_way_of_mixing_stacks_is_a_fault() {
        assert!(faults_of("ib_register_client", 1, "/vendor").contains("not given the CRCs"));
        assert!(faults_of("ib_register_client", 3, "/inbox").contains("load and then crash"));
        assert!(faults_of("ib_gone", 2, "/vendor").ends_with("does not: ib_gone"));
    }
}
