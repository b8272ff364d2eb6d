//! Patterns of tools' and sessions' names.

use crate::ToolTarget;
use crate::gateway::spelling;

/// `patterns` are as the gateway spells them.
pub(crate) fn any_matches_tool(patterns: &[String], target: &ToolTarget) -> bool {
    let package = target.package.as_deref().map(spelling);
    let tool = spelling(&target.tool);
    patterns.iter().any(|pattern| match &package {
        // Matched apart, since a guest chooses the tool's name, `__` and all.
        Some(package) if pattern.contains("__") => {
            halves(pattern).any(|(left, right)| matches(left, package) && matches(right, &tool))
        }
        _ => matches(pattern, &tool),
    })
}

/// Every way to read `pattern` as `package__tool`.
fn halves(pattern: &str) -> impl Iterator<Item = (&str, &str)> {
    let splits = pattern.match_indices('_').map(|(at, _)| pattern.split_at(at));
    splits.filter_map(|(package, rest)| Some((package, rest.strip_prefix("__")?)))
}

/// Whether `pattern` could match a tool of one of these packages.
pub(crate) fn could_match(pattern: &str, packages: &[String]) -> bool {
    let pattern = spelling(pattern);
    let is_known = |part| packages.iter().any(|name| matches(part, &spelling(name)));
    !pattern.contains("__") || halves(&pattern).any(|(package, _)| is_known(package))
}

/// `*` stands for any text.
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
