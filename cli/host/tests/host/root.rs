//! Links stay inside the root.

use std::path::Path;

use rdmalat_host::testing::FakeMachine;
use rdmalat_host::{Error, Root};

#[test]
fn absolute_and_climbing_links_stay_inside() {
    let (machine, other) = (FakeMachine::new("k"), FakeMachine::new("k"));
    other.write("/file", "outside");
    let climb = Path::new("../../../../../..").join(other.dir().strip_prefix("/").unwrap());
    machine
        .link("/a/absolute", other.dir())
        .link("/a/climbing", climb);
    let root = machine.root();
    for path in ["/a/absolute/file", "/a/climbing/file"] {
        assert!(root.read(path).unwrap_err().is_not_found());
    }
    machine.write(other.dir().join("file"), "inside");
    for path in ["/a/absolute/file", "/a/climbing/file", "../a/absolute/file"] {
        assert_eq!(root.read_text(path).unwrap(), "inside");
        assert_eq!(root.resolve(path).unwrap(), other.dir().join("file"));
    }
}

#[test]
fn the_systems_root_follows_links_to_files_and_folders() {
    let machine = FakeMachine::new("k");
    machine
        .write("/folder/file", "text")
        .link("/to-folder", "folder")
        .link("/to-file", "to-folder/file")
        .link("/loop", "loop");
    let (root, dir) = (Root::system(), machine.dir());
    assert_eq!(root.read_text(dir.join("to-file")).unwrap(), "text");
    assert_eq!(root.list(dir.join("to-folder")), ["file"]);
    assert!(root.is_dir(dir.join("to-folder")));
    assert!(matches!(
        root.read(dir.join("loop")),
        Err(Error::LinkLoop(_))
    ));
}

#[test]
fn a_loop_is_an_error_and_a_walk_does_not_enter_it() {
    let machine = FakeMachine::new("k");
    machine
        .link("/d/a", "b")
        .link("/d/b", "/d/a")
        .link("/d/up", "/d");
    let root = machine.root();
    assert!(matches!(root.read("/d/a"), Err(Error::LinkLoop(_))));
    assert_eq!(root.walk("/d"), ["/d/a", "/d/b", "/d/up"].map(Path::new));
    assert_eq!(root.read_link("/d/up/a").unwrap(), Path::new("b"));
}

#[test]
fn fifos_and_huge_files_are_refused_unread() {
    let machine = FakeMachine::new("k");
    rustix::fs::mkfifoat(rustix::fs::CWD, machine.outside("/fifo"), 0o600.into()).unwrap();
    let sparse = std::fs::File::create(machine.outside("/huge")).unwrap();
    sparse.set_len((1 << 30) + 1).unwrap();
    let error = |path| machine.root().read(path).unwrap_err().to_string();
    assert_eq!(error("/fifo"), "/fifo: not a regular file");
    assert_eq!(error("/huge"), "/huge: larger than the limit of 1024 MiB");
}
