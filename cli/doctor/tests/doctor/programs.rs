//! Libraries built by the C compiler against a stand-in for libibverbs.

use std::process::Command;

use rdmalat_host::testing::FakeMachine;

use crate::support::*;

const VERBS_SOURCE: &str = r#"
    int old_cq(void) { return 10; }
    int new_cq(void) { return 11; }
    int ibv_create_comp_channel(void) { return 0; }
    __asm__(".symver old_cq, ibv_create_cq@IBVERBS_1.0");
    __asm__(".symver new_cq, ibv_create_cq@@IBVERBS_1.1");"#;
const VERSIONS: &str = "IBVERBS_1.0 { global: ibv_*; local: *; }; IBVERBS_1.1 { } IBVERBS_1.0;";
const USER: &str = "int ibv_create_cq(void), ibv_create_comp_channel(void);
    int use(void) { return ibv_create_cq() + ibv_create_comp_channel(); }";

fn compile(machine: &FakeMachine, source: &str, arguments: &str) {
    machine.write("/source.c", source).mkdir("/usr/lib");
    let mut compiler = Command::new("cc");
    compiler
        .args(["-fPIC", "source.c"])
        .args(arguments.split(' '));
    assert!(
        compiler
            .current_dir(machine.dir())
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn only_references_without_a_version_to_superseded_functions_are_flagged() {
    let machine = FakeMachine::new(RELEASE);
    compile(&machine, USER, "-shared -o libbad.so");
    let without_library = only(
        doctor(&machine, &["/libbad.so"]),
        "old-verbs-abi",
        &["-libverbs"],
    );
    assert_eq!(without_library.symbols, ["ibv_create_cq"]);

    machine.write("/versions", VERSIONS);
    let verbs = "usr/lib/libibverbs.so.1";
    compile(
        &machine,
        VERBS_SOURCE,
        &format!("-shared -Wl,--version-script=versions,-soname,libibverbs.so.1 -o {verbs}"),
    );
    compile(&machine, USER, &format!("-shared -o libgood.so {verbs}"));
    assert_clean(&doctor(&machine, &["/libgood.so"]));
    assert_clean(&doctor(&machine, &[&format!("/{verbs}")]));

    let main = "int use(void); int main(void) { return use(); }";
    compile(
        &machine,
        main,
        &format!("-o app -L. -Wl,--no-as-needed,-rpath,$ORIGIN -lbad {verbs}"),
    );
    let finding = only(
        doctor(&machine, &["/app"]),
        "old-verbs-abi",
        &["libbad.so was linked without"],
    );
    assert_eq!(finding.symbols, ["ibv_create_cq"]);
    let run = Command::new(machine.outside("/app"))
        .env("LD_LIBRARY_PATH", machine.outside("/usr/lib"))
        .status();
    assert_eq!(
        run.unwrap().code(),
        Some(10),
        "the loader bound the 1.0 code"
    );

    machine.write(
        "/cut.so",
        &machine.root().read("/libbad.so").unwrap()[..2000],
    );
    let error = try_doctor(&machine, &["/cut.so"]).unwrap_err().to_string();
    assert!(error.contains("truncated or corrupt"), "{error}");
}
