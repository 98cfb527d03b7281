//! The repository's rules that no compiler checks. The module is one crate, so its layers are kept here.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::files;

/// Each layer of the module, and what it may name besides itself and `core`.
const LAYERS: [(&str, &[&str]); 6] = [
    ("driver", &[]),
    ("logic", &["driver"]),
    ("sys", &[]),
    ("os", &["sys"]),
    ("rdma", &["driver", "os", "sys"]),
    ("kernel_host", &["driver", "logic", "os", "rdma"]),
];
/// The only files that may know which runtime the module is built on.
const RUNTIMES: &str = "src/os/base";
/// The wrappers around C.
const MAY_BE_UNSAFE: [&str; 4] = ["src/sys", "src/os", "src/rdma", "cli/verbs/src/ffi"];
/// The kernel has no floating point, and no routines for 128-bit division.
const NOT_IN_THE_KERNEL: [&str; 4] = ["f32", "f64", "i128", "u128"];
/// Where people keep clones. A path that starts so works on one machine only.
const PERSONAL_FOLDERS: [&str; 3] = ["home", "Users", "work"];

/// Checks every file of the repository.
pub fn check(repo: &Path) -> Result<()> {
    let mut complaints = Vec::new();
    for path in files::tracked(repo)? {
        if let Ok(text) = String::from_utf8(files::read_bytes(&repo.join(&path))?) {
            complaints.extend(check_file(&path, &text));
        }
    }
    ensure!(complaints.is_empty(), "{}", complaints.join("\n"));
    Ok(())
}

fn check_file(path: &Path, text: &str) -> Vec<String> {
    let mut complaints = Vec::new();
    let mut complain = |line: usize, what: String| {
        complaints.push(format!("{}:{}: {what}", path.display(), line + 1))
    };

    // Fixtures are other people's logs and trees.
    let is_fixture = path.iter().any(|part| part == "fixtures");
    for (line, content) in text.lines().enumerate() {
        if !is_fixture && has_personal_path(content) {
            complain(line, "a path of one machine".into());
        }
    }
    if path.extension().is_none_or(|extension| extension != "rs") {
        return complaints;
    }

    let code = code_of(text);
    let in_module = path.starts_with("src")
        && !path.ends_with("tests.rs")
        && !path.iter().any(|part| part == "tests");
    let mut in_tests = false;
    for (line, content) in code.lines().enumerate() {
        let has_word = |wanted: &str| content.split(|c| !is_word(c)).any(|word| word == wanted);
        if has_word("unsafe")
            && !MAY_BE_UNSAFE
                .iter()
                .any(|allowed| path.with_extension("").starts_with(allowed))
        {
            complain(
                line,
                format!("`unsafe` belongs in {}", MAY_BE_UNSAFE.join(", ")),
            );
        }
        // Unit tests end a file, and Kbuild never compiles them.
        in_tests |= content == "mod tests {";
        if in_module && !in_tests {
            for name in NOT_IN_THE_KERNEL.into_iter().filter(|name| has_word(name)) {
                complain(line, format!("the kernel cannot compute with {name}"));
            }
        }
    }
    for (offset, complaint) in wrong_imports(path, &code) {
        complain(code[..offset].matches('\n').count(), complaint);
    }
    complaints
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn has_personal_path(line: &str) -> bool {
    let mut words = line.split(|c: char| c.is_whitespace() || "\"'`=(:".contains(c));
    words.any(|word| {
        PERSONAL_FOLDERS
            .iter()
            .any(|folder| word.starts_with(&format!("/{folder}/")))
    })
}

/// Paths that start with another layer's name, which `path`'s layer may not use.
fn wrong_imports(path: &Path, code: &str) -> Vec<(usize, String)> {
    let own = LAYERS.iter().find(|(name, _)| {
        path.with_extension("")
            .starts_with(Path::new("src").join(name))
    });
    let Some((own, allowed)) = own else {
        return Vec::new();
    };
    let mut wrong = Vec::new();
    let runtimes = ["kernel", "alloc"]
        .into_iter()
        .filter(|_| !path.starts_with(RUNTIMES));
    let names = LAYERS.iter().map(|(name, _)| *name).chain(runtimes);
    for name in names.filter(|name| name != own && !allowed.contains(name)) {
        for (offset, _) in code.match_indices(name) {
            let (before, after) = (&code[..offset], &code[offset + name.len()..]);
            if !before.ends_with(is_word)
                && !after.starts_with(is_word)
                && names_a_layer(before, after)
            {
                wrong.push((offset, format!("`{own}` may not use `{name}`")));
            }
        }
    }
    wrong
}

/// Whether the word between `before` and `after` is a crate or a top-level module.
fn names_a_layer(before: &str, after: &str) -> bool {
    let statement = before.rsplit(';').next().unwrap_or_default();
    match before.strip_suffix("::") {
        Some(parent) => {
            parent.ends_with("crate") || parent.ends_with("super") || !parent.ends_with(is_word)
        }
        None => after.starts_with("::") || statement.contains("use crate::{"),
    }
}

/// Rust source with its comments and the insides of its strings left out, line for line.
fn code_of(text: &str) -> String {
    let mut code = String::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let skipped = if rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else if let Some(raw) = rest.strip_prefix("r#\"") {
            raw.find("\"#").map_or(rest.len(), |end| end + 5)
        } else if let Some(quote) = ["'\"'", "'\\\"'"]
            .iter()
            .find(|quote| rest.starts_with(**quote))
        {
            quote.len()
        } else if first == '"' {
            string_length(rest, code.ends_with('r'))
        } else {
            code.push(first);
            rest = &rest[first.len_utf8()..];
            continue;
        };
        code.extend(rest[..skipped].matches('\n'));
        rest = &rest[skipped..];
    }
    code
}

/// The length of the string literal that `text` starts with.
fn string_length(text: &str, raw: bool) -> usize {
    let mut escaped = false;
    for (offset, c) in text.char_indices().skip(1) {
        if c == '"' && !escaped {
            return offset + 1;
        }
        escaped = c == '\\' && !escaped && !raw;
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn complaints(path: &str, text: &str) -> Vec<String> {
        check_file(Path::new(path), text)
    }

    #[test]
    fn layers_import_one_way() {
        assert_eq!(
            complaints("src/rdma/qp.rs", "\nuse crate::kernel_host::Kernel;"),
            ["src/rdma/qp.rs:2: `rdma` may not use `kernel_host`"]
        );
        for (path, text) in [
            ("src/logic/wire.rs", "use kernel::prelude::*;"),
            (
                "src/kernel_host/run.rs",
                "use crate::{\n    os,\n    sys,\n};",
            ),
            ("src/kernel_host/run.rs", "::kernel::pr_info!();"),
            ("src/sys.rs", "use super::os;"),
            ("src/os/sync.rs", "use kernel::sync::Arc;"),
            ("src/rdma/qp.rs", "use alloc::vec::Vec;"),
        ] {
            assert_eq!(complaints(path, text).len(), 1, "{text}");
        }
        for (path, text) in [
            (
                "src/kernel_host/run.rs",
                "use crate::{logic::wire, rdma};\nlet kernel = 1; // kernel::x",
            ),
            (
                "src/logic/wire.rs",
                "use std::os::fd; let text = \"kernel::\";",
            ),
        ] {
            assert_eq!(complaints(path, text), [""; 0], "{text}");
        }
    }

    #[test]
    fn only_wrappers_may_be_unsafe() {
        let block = "let quote = '\"'; unsafe { call() }";
        assert_eq!(complaints("src/kernel_host/run.rs", block).len(), 1);
        assert_eq!(complaints("cli/run/src/lib.rs", block).len(), 1);
        assert!(complaints("src/os/clock.rs", block).is_empty());
        assert!(
            complaints("cli/src/main.rs", "#![forbid(unsafe_code)] \"\\\" unsafe\"").is_empty()
        );
    }

    #[test]
    fn the_module_has_no_floats_outside_its_tests() {
        assert_eq!(
            complaints("src/logic/stats.rs", "let sum: u128 = x as f64;").len(),
            2
        );
        assert!(complaints("src/logic/stats.rs", "mod tests {\nlet mean: f64;").is_empty());
        assert!(complaints("cli/report/src/lib.rs", "let mean: f64;").is_empty());
    }

    #[test]
    fn paths_of_one_machine_are_refused() {
        assert_eq!(
            complaints("docs/lab.md", &format!("KDIR=/{}/me/linux", "home")).len(),
            1
        );
        assert!(complaints("docs/lab.md", "workdir=/upper/work/x").is_empty());
    }
}
