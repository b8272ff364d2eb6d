//! Looking through folders.

use std::path::Path;
use std::{fs, io};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use witling_sdk::{Result, tool};

use crate::Room;
use crate::errors::at;

const PAGE: usize = 200;

pub fn volume() -> String {
    "/volume".into()
}

/// The paths in a folder, in order. `/volume` is no mount, but has them in it.
pub fn children(path: &str) -> io::Result<Vec<String>> {
    let mut paths = Vec::new();
    if Path::new(path) == Path::new("/volume") {
        paths.extend(["/volume/data", "/volume/tmp"].map(String::from));
        paths.retain(|area| Path::new(area).exists());
    } else {
        for entry in fs::read_dir(path)? {
            paths.push(entry?.path().to_string_lossy().into());
        }
    }
    paths.sort();
    Ok(paths)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    /// A folder, such as /volume/tmp.
    #[serde(default = "volume")]
    path: String,
    /// The `next` of the page before.
    #[serde(default)]
    offset: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Listing {
    entries: Vec<Entry>,
    /// The offset of the next page, or null after the last.
    next: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct Entry {
    path: String,
    /// The size of a file, or null for a folder.
    bytes: Option<u64>,
}

/// Lists a folder. /volume/tmp holds the files that this session's tools share.
#[tool]
pub fn list(List { path, offset }: List) -> Result<Listing> {
    let paths = match Path::new(&path).is_file() {
        true => vec![path],
        false => children(&path).map_err(at(&path))?,
    };
    let (count, mut room) = (paths.len(), Room::new());
    let entries = paths.into_iter().skip(offset).take(PAGE).map(|path| {
        let file = fs::metadata(&path)
            .ok()
            .filter(|metadata| !metadata.is_dir());
        let bytes = file.map(|metadata| metadata.len());
        Entry { path, bytes }
    });
    // A page has one entry at least, or the pages would never end.
    let fitting = (0..)
        .zip(entries)
        .take_while(|(index, entry)| room.take(entry) || *index == 0);
    let entries: Vec<_> = fitting.map(|(_, entry)| entry).collect();
    let next = Some(offset.saturating_add(entries.len())).filter(|&next| next < count);
    Ok(Listing { entries, next })
}
