//! `witling-imports.json`, which lists a sealed package's source and what its imports stand for.

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Serialize};
use witling_protocol::Size;
use witling_protocol::bundle::is_plain_path;

use super::{MAX_FILES, NotTaken, is_importable};

pub(crate) const IMPORTS: &str = "witling-imports.json";

const VERSION: u64 = 1;
/// The limit on the table, and on its links when each has its own copy of its file's name.
const MAX_SIZE: Size = Size::mib(24);

/// A file's name, a specifier in that file, and the name of the module that it stands for.
pub(crate) type Link = (String, String, String);

/// This is stored and is part of a digest, so version 1 must always be written just as it is now.
#[derive(Serialize, Deserialize)]
struct Table {
    version: u64,
    #[serde(default)]
    files: BTreeMap<String, BTreeMap<String, String>>,
}

pub(super) fn write<'a>(
    names: impl Iterator<Item = &'a String>,
    links: &[Link],
) -> io::Result<Vec<u8>> {
    let mut files: BTreeMap<_, _> = names.map(|name| (name.clone(), BTreeMap::new())).collect();
    for (from, specifier, to) in links {
        if let Some(imports) = files.get_mut(from) {
            imports.insert(specifier.clone(), to.clone());
        }
    }
    if size(&files) > MAX_SIZE.bytes() {
        return Err(io::Error::other(NotTaken::TooLarge));
    }
    Ok(serde_json::to_vec(&Table {
        version: VERSION,
        files,
    })?)
}

fn size(files: &BTreeMap<String, BTreeMap<String, String>>) -> usize {
    let sizes = files.iter().flat_map(|(from, imports)| {
        imports
            .iter()
            .map(|(specifier, to)| from.len() + specifier.len() + to.len())
    });
    sizes.map(|size| size + size_of::<Link>()).sum()
}

/// Gives the names of the files, and their links.
pub(super) fn parse(json: &[u8]) -> io::Result<(Vec<String>, Vec<Link>)> {
    let invalid =
        |why: String| io::Error::new(io::ErrorKind::InvalidData, format!("{IMPORTS}: {why}"));
    MAX_SIZE
        .check("it is", json.len())
        .map_err(|error| invalid(error.to_string()))?;
    let Table { version, files } =
        serde_json::from_slice(json).map_err(|error| invalid(error.to_string()))?;
    if version != VERSION {
        return Err(invalid(format!(
            "`version` is {version}, and only {VERSION} is known; upgrade witling"
        )));
    }
    if files.len() > MAX_FILES || size(&files) > MAX_SIZE.bytes() {
        return Err(invalid(NotTaken::TooLarge.to_string()));
    }
    if let Some(name) = files
        .keys()
        .find(|name| !is_plain_path(name) || !is_importable(name))
    {
        return Err(invalid(format!(
            "{name:.200?} is not the path of source within the package"
        )));
    }
    let links = files.iter().flat_map(|(from, imports)| {
        imports
            .iter()
            .map(|(specifier, to)| (from.clone(), specifier.clone(), to.clone()))
    });
    let links = links.collect();
    Ok((files.into_keys().collect(), links))
}
