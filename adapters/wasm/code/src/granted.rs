//! The tools that a script may call, and how it spells their names.

use std::collections::{BTreeMap, HashMap};

use crate::witling::tool::catalog;
use crate::{Failure, Language, Tool, quoted, scripts};

const PYTHON_KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else except \
    finally for from global if import in is lambda nonlocal not or pass raise return try while with yield";
/// `tools` has its own use for these.
const RESERVED: [&str; 3] = ["aio", "then", "toJSON"];

pub struct Granted {
    pub tools: Vec<Tool>,
    /// How many tools the gateway could take each plain name for.
    meanings: HashMap<String, usize>,
}

/// A tool's package, which may be empty, and its own name.
pub fn parts(name: &str) -> (&str, &str) {
    name.split_once("__").unwrap_or(("", name))
}

/// What arrives at the gateway for `tools.PACKAGE.TOOL`.
fn plain(name: &str) -> String {
    name.replacen("__", "_", 1).replace(['-', '.'], "_")
}

pub fn is_identifier(name: &str, language: Language) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name
            .chars()
            .all(|char| char.is_ascii_alphanumeric() || char == '_')
        && !(language == Language::Python
            && PYTHON_KEYWORDS.split(' ').any(|keyword| keyword == name))
}

impl Granted {
    pub fn list() -> Result<Self, String> {
        let tools = catalog::tools().map_err(|failure| match failure {
            Failure::Error(message) | Failure::Refused(message) => message,
            Failure::Crash(crash) => crash.message,
        })?;
        let mut meanings = HashMap::new();
        for tool in &tools {
            let (package, own) = parts(&tool.name);
            for name in [&*tool.name]
                .into_iter()
                .chain((!package.is_empty()).then_some(own))
            {
                *meanings.entry(plain(name)).or_default() += 1;
            }
        }
        Ok(Granted { tools, meanings })
    }

    /// The expression that stands for a tool.
    pub fn spelling(&self, name: &str, language: Language) -> String {
        let plain_name = plain(name);
        let (package, own) = match parts(name) {
            ("", own) => own.split_once(['_', '.']).unwrap_or(("", own)),
            parts => parts,
        };
        let members = [package, own].map(|part| part.replace(['-', '.'], "_"));
        let is_usable = |member: &String| {
            is_identifier(member, language)
                && !member.starts_with('_')
                && !RESERVED.contains(&&**member)
        };
        if members.iter().all(is_usable) && self.meanings[&plain_name] == 1 {
            return format!("tools.{}", members.join("."));
        }
        format!("tools[{}]", quoted(name))
    }

    /// The tool whose name is most like `name` but is not that, and how alike they are, from 0 to 1.
    pub fn nearest(&self, name: &str) -> Option<(&str, f64)> {
        if self.meanings.contains_key(&plain(name))
            && self
                .tools
                .iter()
                .any(|tool| plain(&tool.name) == plain(name))
        {
            return None;
        }
        let letters = |name: &str| name.to_lowercase().replace(['_', '-', '.'], "");
        let wanted = letters(name);
        let scored = self.tools.iter().map(|tool| {
            let own = letters(parts(&tool.name).1);
            // The tool's name may be right, and its package's wrong.
            let least = if wanted.ends_with(&own) { 0.7 } else { 0.0 };
            (
                &*tool.name,
                strsim::normalized_damerau_levenshtein(&wanted, &letters(&tool.name)).max(least),
            )
        });
        scored.max_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// Each package, with the number of its tools.
    pub fn packages(&self, surroundings: &scripts::Surroundings) -> Vec<String> {
        let mut counts = BTreeMap::<_, usize>::new();
        for tool in &self.tools {
            let package = match parts(&tool.name) {
                ("", own) => own.split(['_', '.']).next().unwrap_or(own),
                (package, _) => package,
            };
            *counts.entry(package.replace(['-', '.'], "_")).or_default() += 1;
        }
        let mut packages = Vec::from_iter(
            counts
                .iter()
                .map(|(package, count)| format!("{package} ({count})")),
        );
        // A legacy module lists no tools, so only the grant tells of it.
        let named = surroundings
            .tools
            .iter()
            .filter_map(|pattern| pattern.strip_suffix("__*"));
        let unlisted = named.filter(|package| {
            !package.contains('*') && !counts.contains_key(&package.replace('-', "_"))
        });
        packages.extend(unlisted.map(|package| {
            format!("{package} (unlisted or down; try tools[\"{package}__NAME\"])")
        }));
        packages
    }
}
