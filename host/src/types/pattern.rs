//! Patterns of tools' and sessions' names.

use std::collections::BTreeSet;

use super::{ToolTarget, spelling};

/// Whether one of `patterns` allows `target`. They are as the gateway spells them.
pub(crate) fn any_matches_tool(patterns: &[String], target: &ToolTarget) -> bool {
    let package = target.package.as_deref().map(spelling);
    let tool = spelling(&target.tool);
    patterns.iter().any(|pattern| match &package {
        // The two parts are matched apart, because a guest chooses the tool's name, and
        // could put a separator in it.
        Some(package) if names_package(pattern) => ToolTarget::readings(pattern)
            .any(|(left, right)| matches(left, package) && matches(right, &tool)),
        _ => matches(pattern, &tool),
    })
}

/// Whether `pattern` could match a tool of one of these packages.
pub(crate) fn could_match(pattern: &str, packages: &BTreeSet<String>) -> bool {
    let pattern = spelling(pattern);
    // Most patterns have a package's very name, and a search for each would be slow in a large file.
    let is_known = |part| {
        packages.contains(part) || packages.iter().any(|name| matches(part, &spelling(name)))
    };
    !names_package(&pattern) || ToolTarget::readings(&pattern).any(|(package, _)| is_known(package))
}

/// Whether one of `patterns` could allow a tool of `package`. They are as the gateway spells them.
pub(crate) fn any_reaches(patterns: &[String], package: &str) -> bool {
    let package = spelling(package);
    patterns.iter().any(|pattern| {
        !names_package(pattern)
            || ToolTarget::readings(pattern).any(|(left, _)| matches(left, &package))
    })
}

fn names_package(pattern: &str) -> bool {
    ToolTarget::readings(pattern).next().is_some()
}

/// Whether `pattern` covers all of `name`. `*` stands for any text.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(rest) = pieces.next().and_then(|first| name.strip_prefix(first)) else {
        return false;
    };
    let Some(last) = pieces.next_back() else {
        return rest.is_empty();
    };
    pieces
        .try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1))
        .is_some_and(|rest| rest.ends_with(last))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_the_whole_name() {
        for (pattern, name, expected) in [
            ("a_b", "a_b", true),
            ("a_b", "a_bc", false),
            ("a_*", "a_", true),
            ("a_*", "xa_b", false),
            ("*_get", "a_get", true),
            ("*_get", "a_get_all", false),
            ("a*b*c", "a-b-b-c", true),
            ("ab*ba", "aba", false),
            ("*", "", true),
        ] {
            assert_eq!(matches(pattern, name), expected, "{pattern} on {name}");
        }
    }
}
