//! Finds the files that a realm's handlers import.
//!
//! The host parses no JavaScript. It takes whatever looks like a relative import, even
//! in a comment, and a file that is never really imported does no harm.

use std::collections::{BTreeSet, HashSet};

use witling_protocol::{Count, Size};

use super::error::BadRealm;
use super::folder::{self, Folder};

const MAX_SIZE: Size = Size::mib(8);
const MAX_FILES: usize = 1000;
const MAX_IMPORTS: usize = 20_000;
const MAX_SPECIFIER: usize = 1024;
const EXTENSIONS: [&str; 5] = [".js", ".mjs", ".ts", ".mts", ".json"];

pub(crate) struct SourceFile {
    pub(crate) path: String,
    /// The error matters only if the file is imported.
    pub(crate) text: Result<String, String>,
    /// Pairs each specifier with the path that it stands for.
    pub(crate) imports: Vec<(String, String)>,
}

pub(super) fn gather(folder: &mut Folder, entry: &str) -> Result<Vec<SourceFile>, BadRealm> {
    let mut pending = vec![entry.to_owned()];
    let mut seen = HashSet::from([entry.to_owned()]);
    let mut files = Vec::new();
    let mut bytes = 0;
    let mut count = 0;
    while let Some(path) = pending.pop() {
        let contents = folder.read(&path, MAX_SIZE)?;
        bytes += contents.len();
        let text = folder::decode(&path, contents).map_err(|error| error.to_string());
        let specifiers = specifiers(text.as_deref().unwrap_or_default());
        count += specifiers.len();
        if bytes > MAX_SIZE.bytes() || seen.len() > MAX_FILES || count > MAX_IMPORTS {
            return Err(BadRealm::SourceTooLarge {
                size: MAX_SIZE,
                files: Count(MAX_FILES),
                imports: Count(MAX_IMPORTS),
            });
        }
        let found = |specifier: &str| {
            let target = candidates(&join(&path, specifier)?).find(|target| folder.has(target))?;
            Some((specifier.to_owned(), target))
        };
        let imports: Vec<_> = specifiers.into_iter().filter_map(found).collect();
        let targets = imports.iter().map(|(_, target)| target.clone());
        pending.extend(targets.filter(|target| seen.insert(target.clone())));
        files.push(SourceFile {
            path,
            text,
            imports,
        });
    }
    Ok(files)
}

fn specifiers(text: &str) -> BTreeSet<&str> {
    let keywords = text
        .match_indices("from")
        .chain(text.match_indices("import"));
    let quoted = keywords.filter_map(|(at, keyword)| {
        let rest = &text[at + keyword.len()..];
        let rest = after_filler(&rest[..rest.floor_char_boundary(MAX_SPECIFIER)])?;
        let quote = rest.chars().next().filter(|c| "'\"`".contains(*c))?;
        Some(rest[1..].split_once(quote)?.0)
    });
    quoted
        .filter(|specifier| matches!(specifier.split('/').next(), Some("." | "..")))
        .collect()
}

/// Skips spaces, parentheses and comments.
fn after_filler(mut text: &str) -> Option<&str> {
    loop {
        text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '(');
        text = match text.get(..2) {
            Some("/*") => text.split_once("*/")?.1,
            Some("//") => text.split_once('\n')?.1,
            _ => return Some(text),
        };
    }
}

/// Nothing, if it would leave the realm.
fn join(importer: &str, specifier: &str) -> Option<String> {
    let mut parts: Vec<_> = importer.split('/').collect();
    parts.pop();
    for part in specifier.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

/// As bundlers look for them. TypeScript has `./a.js` stand for `./a.ts`.
fn candidates(path: &str) -> impl Iterator<Item = String> + use<> {
    let typed = path.strip_suffix("js").map(|stem| format!("{stem}ts"));
    let declared = format!("{}.d.ts", path.strip_suffix(".js").unwrap_or(path));
    let completed = [".ts", ".js", "/index.ts", "/index.js"]
        .map(|end| format!("{path}{end}").trim_start_matches('/').to_owned());
    let all = [path.to_owned()].into_iter().chain(typed).chain(completed);
    let all = all.chain([declared]);
    all.filter(|path| EXTENSIONS.iter().any(|extension| path.ends_with(extension)))
}
