//! Tools' names as every client takes them: `[A-Za-z_][A-Za-z0-9_-]{0,63}`.

use std::collections::HashMap;

use sha2::{Digest, Sha256};

use crate::{Tool, ToolTarget};

pub(super) const MAX_NAME: usize = 64;
const MAX_PACKAGE: usize = 40;

/// A package's name, as the names of its tools have it.
pub(super) fn listed_name(package: &str) -> String {
    match plain(package) {
        name if name.len() > MAX_PACKAGE => marked(&name, package, MAX_PACKAGE),
        name => name,
    }
}

/// The name that a client calls `tool` by, in the package that is listed as `package`.
pub(super) fn qualified(package: &str, tool: &str) -> String {
    ToolTarget::in_package(package, tool).to_string()
}

/// Puts `_` before a name that starts as Gemini does not allow. The tool answers to both.
pub(super) fn portable(name: &str) -> String {
    if starts_well(name) {
        return name.into();
    }
    match format!("_{name}") {
        longer if longer.len() > MAX_NAME => marked(&longer, name, MAX_NAME),
        longer => longer,
    }
}

fn starts_well(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
}

/// The tool that `name` would stand for in the package that is listed as `package`.
pub(super) fn tool_part<'a>(name: &'a str, package: &str) -> Option<&'a str> {
    let name = name
        .strip_prefix('_')
        .filter(|_| !starts_well(package))
        .unwrap_or(name);
    // This is asked of every package for every call, and few of them pass this first test.
    if !name.starts_with(package) {
        return None;
    }
    let mut readings =
        ToolTarget::readings(name).take_while(|(left, _)| left.len() <= package.len());
    readings
        .find(|(left, _)| *left == package)
        .map(|(_, tool)| tool)
}

/// One name for each tool. Where two differ only in what had to be replaced, the one
/// that was changed gets a hash, so the order of the list makes no difference.
pub(super) fn assign(package: &str, tools: &[Tool]) -> Vec<String> {
    let package = listed_name(package);
    let mut counts = HashMap::<_, usize>::new();
    for tool in tools {
        *counts.entry(plain(&tool.name)).or_default() += 1;
    }
    let name = |Tool { name: tool, .. }: &Tool| {
        let plain = plain(tool);
        let name = qualified(&package, &plain);
        if name.len() > MAX_NAME || (plain != *tool && counts[&plain] > 1) {
            return marked(&name, tool, MAX_NAME);
        }
        name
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

    fn assign(package: &str, names: &[&str]) -> Vec<String> {
        let tool = |name: &&str| Tool::new(*name, "", serde_json::json!({}).into());
        super::assign(package, &Vec::from_iter(names.iter().map(tool)))
    }

    #[test]
    fn a_name_that_starts_with_a_digit_has_a_second_form() {
        for name in assign("3d", &["a", &"x".repeat(60)]) {
            let listed = portable(&name);
            assert!(listed.starts_with("_3d__") && listed.len() <= MAX_NAME);
            assert!(tool_part(&name, "3d").is_some() && tool_part(&listed, "3d").is_some());
        }
        assert_eq!(
            (&*portable("p__a"), tool_part("_p__a", "p")),
            ("p__a", None)
        );
    }

    #[test]
    fn names_are_plain_distinct_and_independent_of_order() {
        assert_eq!(
            assign("my.pkg", &["a.b", "é"]),
            ["my_pkg__a_b", "my_pkg___"]
        );
        assert_eq!(assign("p", &["a.b", "a_b"]), ["p__a_b_2e7336dc", "p__a_b"]);
        assert_eq!(assign("p", &["a_b", "a.b"]), ["p__a_b", "p__a_b_2e7336dc"]);

        let (package, long) = ("p".repeat(99), "x".repeat(99));
        let names = assign(&package, &[&format!("{long}1"), &format!("{long}2")]);
        assert!(
            names
                .iter()
                .all(|name| name.len() == 64 && tool_part(name, &listed_name(&package)).is_some())
        );
        assert_ne!(names[0], names[1]);
    }
}
