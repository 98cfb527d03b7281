//! What the top-level Makefile says when something is missing. The kernel tree and the tools are
//! stand-ins; the guest scenario `stacks` builds with real ones.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Output};

use rdmalat_host::testing::FakeMachine;

const REPO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const RUSTC: &str = "rustc 1.2.3 (0123abcde 2025-01-01)";
const VERSION: &str = "VERSION = 7\nPATCHLEVEL = 3\nSUBLEVEL = 4\n";

/// A checkout, a kernel tree without Rust metadata, and tools that only know their versions.
struct Workshop(FakeMachine);

impl Workshop {
    fn new() -> Self {
        let files = FakeMachine::new("7.3.4-test");
        let config = format!(
            "CONFIG_X86_64=y\nCONFIG_RUST=y\nCONFIG_INFINIBAND_ADDR_TRANS=y\nCONFIG_RUSTC_VERSION_TEXT={RUSTC}\n\
             CONFIG_BINDGEN_VERSION_TEXT=bindgen 0.70.99\n"
        );
        files
            .write("/kdir/Makefile", VERSION)
            .write(
                "/kdir/Module.symvers",
                "0x00000000\tkfree\tvmlinux\tEXPORT_SYMBOL\t\n",
            )
            .write("/kdir/include/config/auto.conf", config)
            .write(
                "/kdir/include/generated/utsrelease.h",
                "#define UTS_RELEASE \"7.3.4-test\"\n",
            )
            .write("/kdir/include/rdma/ib_verbs.h", "struct ib_device;\n")
            .write("/library/core/src/lib.rs", "")
            .link("/checkout/Makefile", Path::new(REPO).join("Makefile"))
            .link("/checkout/scripts", Path::new(REPO).join("scripts"));
        let workshop = Self(files);
        workshop.tool("/bin/rustc", RUSTC);
        workshop.tool("/bin/bindgen", "bindgen 0.70.99");
        workshop
    }

    /// Written by a child: a file that this process had open could still be busy in another test's fork.
    fn tool(&self, path: &str, version: &str) {
        let file = self.0.outside(path);
        let script = r#"printf '#!/bin/sh\necho "%s"\n' "$1" >"$2""#;
        let mut write = Command::new("sh");
        assert!(
            write
                .args(["-c", script, "sh", version])
                .arg(&file)
                .status()
                .unwrap()
                .success()
        );
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// In `arguments`, `@` stands for the workshop's folder.
    fn make(&self, arguments: &[&str]) -> Output {
        let top = self.0.dir().to_str().unwrap();
        let usual = [
            "KDIR=@/kdir",
            "STACK=inbox",
            "RUST_LIB_SRC=@/library",
            "KERNEL_SOURCE=@/source",
        ];
        Command::new("make")
            .args(
                usual
                    .iter()
                    .chain(arguments)
                    .map(|word| word.replace('@', top)),
            )
            .current_dir(self.0.dir().join("checkout"))
            .env_clear()
            .env("PATH", format!("{top}/bin:/usr/bin:/bin"))
            .env("HOME", top)
            .output()
            .unwrap()
    }

    fn without_rust(options: &str) -> Self {
        let workshop = Self::new();
        let config = format!("CONFIG_X86_64=y\nCONFIG_INFINIBAND_ADDR_TRANS=y\n{options}");
        workshop.0.write("/kdir/include/config/auto.conf", config);
        workshop
    }

    /// The line in which a bare `make` names its runtime. The stand-in tools get no further.
    fn runtime_line(&self, arguments: &[&str]) -> String {
        let output = self.make(&[&["KERNEL_SOURCE="], arguments].concat());
        let said = String::from_utf8(output.stdout).unwrap();
        said.lines().next().unwrap_or_default().to_owned()
    }

    #[track_caller]
    fn assert_stops(&self, arguments: &[&str], parts: &[&str]) {
        let output = self.make(arguments);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success());
        for part in parts {
            assert!(message.contains(part), "no {part:?} in: {message}");
        }
    }
}

#[test]
fn missing_headers_name_their_package() {
    let arguments = ["KDIR=/lib/modules/9.9-none/build"];
    Workshop::new().assert_stops(&arguments, &["Install the headers", "-9.9-none\n"]);
}

#[test]
fn our_own_runtime_is_taken_wherever_the_kernels_cannot_be_used() {
    const OWN: &str = "ib_rdma_lat: using the runtime 'own' and rustc 1.90.0 ";
    let workshop = Workshop::without_rust("");
    workshop.tool("/bin/rustc", "rustc 1.90.0 (new)");
    assert_eq!(
        workshop.runtime_line(&[]),
        format!("{OWN}(kernel 7.3.4-test was built without Rust)")
    );
    workshop.assert_stops(&["RUNTIME=kernel"], &["without Rust", "RUNTIME=own"]);
    workshop.assert_stops(&["RUNTIME=ours"], &["auto, kernel or own"]);

    let workshop = Workshop::new();
    workshop.tool("/.rustup/toolchains/new/bin/rustc", "rustc 1.90.0 (new)");
    let line = workshop.runtime_line(&["RUSTC=@/.rustup/toolchains/new/bin/rustc"]);
    assert!(
        line.starts_with(OWN) && line.contains("needs the compiler that built it"),
        "{line}"
    );
    let line = workshop.runtime_line(&[]);
    assert!(
        line.contains("'own'") && line.contains("the source of kernel"),
        "{line}"
    );
}

#[test]
fn an_option_that_our_own_runtime_cannot_match_is_named() {
    for option in ["CONFIG_CFI_CLANG", "CONFIG_CFI", "CONFIG_RANDSTRUCT"] {
        Workshop::without_rust(&format!("{option}=y\n"))
            .assert_stops(&["KERNEL_SOURCE="], &[&format!("has {option},"), "--user"]);
    }
}

#[test]
fn a_missing_tool_is_named_for_the_package_manager_at_hand() {
    for (manager, rust, bindgen) in [
        ("apt", "apt install rustc", "apt install bindgen,"),
        (
            "dnf",
            "dnf install rust rust-src",
            "dnf install bindgen-cli,",
        ),
        (
            "zypper",
            "zypper install rust rust-src",
            "zypper install rust-bindgen,",
        ),
    ] {
        let workshop = Workshop::without_rust("");
        workshop.tool(&format!("/bin/{manager}"), "");
        let own = ["RUNTIME=own", "RUSTC=@/bin/rustc"];
        workshop.assert_stops(&own, &["1.85 or later", "Found: rustc 1.2.3", rust]);
        workshop.tool("/bin/rustc", "rustc 1.85.0 (old enough)");
        workshop.assert_stops(&[&own[..], &["BINDGEN=@/none"]].concat(), &[bindgen]);
        workshop.assert_stops(
            &[&own[..], &["RUST_LIB_SRC=@/none"]].concat(),
            &["install rust-src"],
        );
    }
}

#[test]
fn a_wrong_rustc_is_named_and_the_right_one_is_found_off_the_path() {
    let workshop = Workshop::new();
    workshop.tool("/bin/rustc", "rustc 1.2.3 (another build)");
    workshop.assert_stops(
        &[],
        &[RUSTC, "another build", "rustup toolchain install 1.2.3"],
    );
    workshop.tool("/.rustup/toolchains/1.2.3/bin/rustc", RUSTC);
    workshop.assert_stops(&[], &["the source of kernel 7.3.4-test is not at"]);
}

#[test]
fn a_missing_old_or_other_bindgen() {
    let workshop = Workshop::new();
    let fix = "bindgen-cli --version 0.70.99";
    workshop.assert_stops(&["BINDGEN=@/none"], &["is not installed", fix]);
    workshop.tool("/bin/bindgen", "bindgen 0.55.1");
    workshop.assert_stops(&[], &["0.59.0 or later", fix]);
    workshop.tool("/bin/bindgen", "bindgen 0.71.0");
    workshop.assert_stops(&[], &["needs bindgen 0.70.99, not bindgen 0.71.0", fix]);
}

#[test]
fn missing_rust_src() {
    Workshop::new().assert_stops(&["RUST_LIB_SRC=@/none"], &["core library", "rust-src"]);
}

#[test]
fn ubuntus_metadata_package_is_named() {
    let workshop = Workshop::new();
    workshop
        .0
        .link("/kdir/rust", "../linux-lib-rust-7.3.4-test/rust");
    workshop.assert_stops(&[], &["apt install linux-lib-rust-7.3.4-test"]);
}

#[test]
fn metadata_is_never_made_from_another_kernels_source() {
    let workshop = Workshop::new();
    workshop
        .0
        .write("/source/Makefile", VERSION.replace('4', "8"));
    workshop.assert_stops(
        &[],
        &[
            "is Linux 7.3.8, but the headers are 7.3.4",
            "linux-source-7.3",
        ],
    );
    workshop
        .0
        .write("/source/Makefile", VERSION)
        .write("/source/include/rdma/ib_verbs.h", "patched");
    workshop.assert_stops(&[], &["patched differently"]);
    let left = workshop.0.root().list("/.cache/ib_rdma_lat");
    assert!(
        matches!(&left[..], [lock] if lock.ends_with(".lock")),
        "{left:?}"
    );
}

#[test]
fn without_rdmalat_the_stack_must_be_named() {
    Workshop::new().assert_stops(&["STACK=", "RDMALAT=@/none"], &["make STACK=inbox"]);
}

#[test]
fn install_takes_only_a_module_for_that_kernel() {
    let workshop = Workshop::new();
    let install = ["install", "DESTDIR=@/staged"];
    workshop.assert_stops(&install, &["Run make first"]);
    workshop
        .0
        .write("/checkout/ib_rdma_lat.ko", "vermagic=7.3.4-test2 SMP");
    workshop.assert_stops(&install, &["not built for kernel 7.3.4-test"]);

    workshop
        .0
        .write("/checkout/ib_rdma_lat.ko", "vermagic=7.3.4-test SMP");
    let installed = workshop
        .0
        .dir()
        .join("staged/lib/modules/7.3.4-test/updates/ib_rdma_lat.ko");
    assert!(workshop.make(&install).status.success() && installed.exists());
    assert!(workshop.make(&["uninstall", install[1]]).status.success() && !installed.exists());
}

#[test]
fn clean_spares_cargos_folder() {
    let workshop = Workshop::new();
    let [built, spared] = [
        "/checkout/bindings/helpers.o",
        "/checkout/target/lab/rdma_rxe.ko",
    ];
    workshop.0.write(built, "").write(spared, "");
    assert!(workshop.make(&["clean"]).status.success());
    assert!(!workshop.0.root().exists(built) && workshop.0.root().exists(spared));
}

#[test]
fn imports_are_checked_in_both_version_tables() {
    let recorded = [
        (0x01, "kfree"),
        (0x12, "ib_good"),
        (0x03, "ib_stale"),
        (0x04, "ib_gone"),
    ];
    let classic = recorded
        .map(|(crc, name)| format!("\t{{ {crc:#8x}, \"{name}\" }},\n"))
        .concat();
    let extended = recorded
        .map(|(crc, _)| format!("\t{crc:#010x},\n"))
        .concat()
        + &recorded
            .map(|(_, name)| format!("\t\"{name}\\0\"\n"))
            .concat();
    for table in [classic, extended] {
        let files = FakeMachine::new("7.3.4-test");
        files
            .write("/kernel", "0x00000001\tkfree\tvmlinux\n0x00000003\tib_stale\ta/ib_core\n0x00000004\tib_gone\ta/ib_core\n")
            .write("/stack", "0x00000012\tib_good\tb/ib_core\n0x00000013\tib_stale\tb/ib_core\n")
            .write("/recorded", table)
            .write("/imports", "U kfree\nU ib_good\nU ib_stale\nU ib_gone\n");
        let mut awk = Command::new("awk");
        awk.arg("-f")
            .arg(Path::new(REPO).join("scripts/build/imports.awk"))
            .current_dir(files.dir());
        for part in ["kernel", "stack", "recorded", "imports"] {
            awk.args([&format!("part={part}"), part]);
        }
        assert_eq!(
            String::from_utf8(awk.output().unwrap().stdout).unwrap(),
            "ib_stale\nib_gone\n"
        );
    }
}
