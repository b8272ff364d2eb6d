//! Tools' names as every client takes them: `[A-Za-z0-9_-]{1,64}`.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

const MAX_NAME: usize = 64;
const MAX_PACKAGE: usize = 40;

/// What the names of a package's tools start with.
pub(super) fn prefix(package: &str) -> String {
    match plain(package) {
        name if name.len() > MAX_PACKAGE => marked(&name, package, MAX_PACKAGE) + "__",
        name => name + "__",
    }
}

/// One name for each tool. Where two differ only in what had to be replaced, the one
/// that was changed gets a hash, so the order of the list makes no difference.
pub(super) fn assign(package: &str, tools: &[&str]) -> Vec<String> {
    let (prefix, mut counts) = (prefix(package), HashMap::<_, usize>::new());
    for tool in tools {
        *counts.entry(plain(tool)).or_default() += 1;
    }
    let name = |tool: &&str| {
        let plain = plain(tool);
        let name = format!("{prefix}{plain}");
        match name.len() > MAX_NAME || (plain != *tool && counts[&plain] > 1) {
            true => marked(&name, tool, MAX_NAME),
            false => name,
        }
    };
    tools.iter().map(name).collect()
}

fn plain(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

fn marked(name: &str, original: &str, most: usize) -> String {
    let (kept, hash) = (most - 9, format!("{:x}", Sha256::digest(original)));
    format!("{name:.kept$}_{hash:.8}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_plain_distinct_and_independent_of_order() {
        assert_eq!(assign("my.pkg", &["a.b", "é"]), ["my_pkg__a_b", "my_pkg___"]);
        assert_eq!(assign("p", &["a.b", "a_b"]), ["p__a_b_2e7336dc", "p__a_b"]);
        assert_eq!(assign("p", &["a_b", "a.b"]), ["p__a_b", "p__a_b_2e7336dc"]);

        let (package, long) = ("p".repeat(99), "x".repeat(99));
        let names = assign(&package, &[&format!("{long}1"), &format!("{long}2")]);
        assert!(names.iter().all(|name| name.len() == 64 && name.starts_with(&prefix(&package))));
        assert_ne!(names[0], names[1]);
    }
}
