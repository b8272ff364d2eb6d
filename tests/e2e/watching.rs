//! Noticing that a source has changed.

use witling::{Source, SourceWatcher};

use crate::realms::Realm;
use crate::support::MIB;

/// The bytes that this thread has read from files.
fn bytes_read() -> usize {
    let counters = std::fs::read_to_string("/proc/thread-self/io").unwrap();
    counters
        .lines()
        .find_map(|line| line.strip_prefix("rchar: "))
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
fn a_realm_that_has_not_changed_is_not_read_again() {
    let source = format!("import './large.js'; //{}", "x".repeat(MIB));
    let realm = Realm::new(&[
        ("wasm/handlers.js", &source),
        ("wasm/large.js", &" ".repeat(MIB)),
    ]);
    let mut watcher = SourceWatcher::default();
    let mut stamp = || watcher.stamp(&Source::path(realm.path()));
    let start = bytes_read();
    let first = stamp();
    assert_eq!(stamp(), first);
    let settled = bytes_read();
    assert!(settled - start > 2 * MIB);

    assert!((0..20).all(|_| stamp() == first));
    assert!(bytes_read() - settled < 4096);
}

#[test]
fn a_realm_changes_with_any_file_that_it_imports_or_could() {
    let realm = Realm::new(&[("wasm/handlers.js", "import './a';")]);
    let mut watcher = SourceWatcher::default();
    let mut changes_with = |path: &str, text: &str| {
        let mut stamp = || watcher.stamp(&Source::path(realm.path()));
        let before = (0..3).map(|_| stamp()).last();
        realm.0.write(&format!("realm/{path}"), text);
        Some(stamp()) != before
    };
    assert!(
        changes_with("wasm/a.js", "import '../lib/b.js';"),
        "a missing import appeared"
    );
    assert!(changes_with("lib/b.js", "1"), "so did its own");
    assert!(
        changes_with("lib/b.js", "12"),
        "an imported file was edited"
    );
    assert!(
        changes_with("wasm/a.ts", ""),
        "a file that is preferred appeared"
    );
    assert!(
        !changes_with("lib/b.js", "123"),
        "this is no longer imported"
    );
    assert!(!changes_with("notes.txt", "text"), "this never was");
}
