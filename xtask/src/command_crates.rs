//! Checks that no crate of `rdmalat` uses a command's crate. What commands share is a library.

use anyhow::{Result, ensure};

use crate::lab::Lab;
use crate::step;

const PROGRAM: &str = "rdmalat";
/// The one library that the program uses itself. Its other crates are the commands.
const TERMINAL_KIT: &str = "rdmalat-term";
/// It feeds the parsers inside the commands.
const FUZZER: &str = "rdmalat-fuzz";

pub fn check(lab: &Lab) -> Result<()> {
    let tree = step::output(
        lab.cargo()?
            .args(["tree", "--workspace", "--edges=normal,build"])
            .args(["--depth=1", "--prefix=depth", "--no-dedupe"]),
    )?;
    let complaints = complaints(&tree)?;
    ensure!(complaints.is_empty(), "{}", complaints.join("\n"));
    Ok(())
}

/// `tree` has a line `0NAME ...` for each crate, then `1NAME ...` for each that it uses.
fn complaints(tree: &str) -> Result<Vec<String>> {
    let (mut user, mut uses) = ("", Vec::new());
    for word in tree.lines().filter_map(|line| line.split(' ').next()) {
        match word.split_at_checked(1) {
            Some(("0", name)) => user = name,
            Some((_, name)) if name.starts_with(PROGRAM) => uses.push((user, name)),
            _ => {}
        }
    }
    let is_command = |name| name != TERMINAL_KIT && uses.contains(&(PROGRAM, name));
    ensure!(
        uses.iter().any(|&(_, used)| is_command(used)),
        "cargo tree shows no command of {PROGRAM}"
    );
    Ok(uses
        .iter()
        .filter(|&&(user, used)| is_command(used) && ![PROGRAM, FUZZER].contains(&user))
        .map(|(user, used)| format!("{user} uses {used}; move what it needs into a library"))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::complaints;

    #[test]
    fn only_the_program_and_the_fuzzer_may_use_a_command() {
        let tree = "0rdmalat v1\n1clap v4\n1rdmalat-run v1\n1rdmalat-term v1\n\n\
                    0rdmalat-fuzz v1\n1rdmalat-run v1\n\n\
                    0rdmalat-run v1\n1clap v4\n1rdmalat-model v1\n1rdmalat-term v1\n\n\
                    0rdmalat-views v1\n1rdmalat-run v1";
        assert_eq!(
            complaints(tree).unwrap(),
            ["rdmalat-views uses rdmalat-run; move what it needs into a library"]
        );
        assert!(complaints("").is_err());
    }
}
