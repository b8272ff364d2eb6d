//! WIT names for any text.

use std::collections::{HashMap, HashSet};

use heck::ToKebabCase;
use sha2::{Digest, Sha256};

const MAX_LEN: usize = 100;

/// Lower-case words, each of which starts with a letter.
pub(super) fn kebab(text: &str) -> String {
    let ascii = deunicode::deunicode_with_tofu(&format!("{text:.MAX_LEN$}"), " ").to_kebab_case();
    let mut name = String::new();
    for word in ascii.split('-').filter(|word| !word.is_empty()) {
        name += match (
            name.is_empty(),
            word.starts_with(|c: char| c.is_ascii_digit()),
        ) {
            (true, true) => "n",
            (false, false) => "-",
            _ => "",
        };
        name += word;
    }
    if name.is_empty() {
        "unnamed".into()
    } else {
        name
    }
}

/// Names things that share a scope, each given as its spelling and what tells it from
/// the others. Where names would clash, a hash of that is added, except to one that was
/// spelled as its name already. So no name depends on the order.
pub(super) fn assign<'a>(
    things: impl Iterator<Item = (&'a str, &'a str)>,
    reserved: &[&str],
) -> Vec<String> {
    // Rust has no way to write `Self` as a name.
    let reserved: HashSet<_> = reserved
        .iter()
        .chain(&["self"])
        .map(|name| fold(name))
        .collect();
    let plain = |spelling| match kebab(spelling) {
        name if reserved.contains(&fold(&name)) => name + "-value",
        name => name,
    };
    let things: Vec<_> = things
        .map(|(spelling, identity)| (plain(spelling), spelling, identity))
        .collect();
    // How many want each name, and how many of those were spelled so.
    let mut claims = HashMap::<_, (usize, usize)>::new();
    for (name, spelling, _) in &things {
        let claim = claims.entry(fold(name)).or_default();
        *claim = (claim.0 + 1, claim.1 + usize::from(name == spelling));
    }
    let mut taken = reserved.clone();
    let name = |(name, spelling, identity): &(String, &str, &str)| {
        let (all, exact) = claims[&fold(name)];
        if (all == 1 || (exact == 1 && name == spelling)) && taken.insert(fold(name)) {
            return name.clone();
        }
        let hashes = (0_u32..).map(|salt| Sha256::digest(format!("{identity}\0{salt}")));
        let mut hashed = hashes.map(|hash| format!("{name}-x{:.4}", format!("{hash:x}")));
        let free =
            hashed.find(|name| !claims.contains_key(&fold(name)) && taken.insert(fold(name)));
        free.expect("there are more hashes than names")
    };
    things.iter().map(name).collect()
}

/// Names that differ only in their hyphens clash in some languages.
fn fold(name: &str) -> String {
    name.replace('-', "")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(spellings: &[&str]) -> Vec<String> {
        assign(
            spellings.iter().map(|spelling| (*spelling, *spelling)),
            &["json"],
        )
    }

    #[test]
    fn any_text_has_a_name() {
        let spellings = ["userID", "line_2", "2fa", "größe", "名前", "$", "JSON"];
        assert_eq!(
            named(&spellings),
            [
                "user-id",
                "line2",
                "n2fa",
                "grosse",
                "ming-qian",
                "unnamed",
                "json-value"
            ]
        );
    }

    #[test]
    fn a_clash_is_settled_alike_in_any_order() {
        let (names, mut reversed) = (named(&["a_b", "a-b", "aB"]), named(&["aB", "a-b", "a_b"]));
        reversed.reverse();
        assert_eq!(names, reversed);
        assert_eq!(names[1], "a-b");
        assert_ne!(names[0], names[2]);
    }
}
