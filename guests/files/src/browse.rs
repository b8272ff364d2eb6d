//! Looking through folders.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use memchr::memmem;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use witling_sdk::{Result, bail, tool};

use crate::at;

const PAGE: usize = 200;
const MATCHES: usize = 50;
/// A longer line is searched in pieces of this size.
const PIECE: u64 = 1 << 20;
const CONTEXT: usize = 100;

fn volume() -> String {
    "/volume".into()
}

/// The paths in a folder, in order. `/volume` is no mount, but has them in it.
fn children(path: &str) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    if Path::new(path) == Path::new("/volume") {
        paths.extend(["/volume/data", "/volume/tmp"].map(String::from));
        paths.retain(|area| Path::new(area).exists());
    } else {
        for entry in fs::read_dir(path).map_err(at(path))? {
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
        false => children(&path)?,
    };
    let next = Some(offset.saturating_add(PAGE)).filter(|&next| next < paths.len());
    let entries = paths.into_iter().skip(offset).take(PAGE).map(|path| {
        let file = fs::metadata(&path)
            .ok()
            .filter(|metadata| !metadata.is_dir());
        let bytes = file.map(|metadata| metadata.len());
        Entry { path, bytes }
    });
    let entries = entries.collect();
    Ok(Listing { entries, next })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// What to find within a line. It is not a regular expression.
    text: String,
    /// A file, or a folder to search all of.
    #[serde(default = "volume")]
    path: String,
    /// Whether A and a are alike. This holds for ASCII letters.
    #[serde(default)]
    ignore_case: bool,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Found {
    matches: Vec<Match>,
    /// Whether there are more; search for something narrower.
    more: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Match {
    path: String,
    /// Counting from 1.
    line: u64,
    /// Where `text` starts, for read.
    offset: u64,
    /// The line, or the part of it around the match.
    text: String,
}

/// Finds the lines of text files that contain some text. It gives the first 50.
#[tool]
pub fn search(search: Search) -> Result<Found> {
    if !(1..=1000).contains(&search.text.len()) {
        bail!("the text to find must be 1 to 1000 bytes");
    }
    let (mut found, mut pending) = (Found::default(), vec![search.path.clone()]);
    while let Some(path) = pending.pop().filter(|_| !found.more) {
        let searched = match Path::new(&path).is_file() {
            true => search_file(&path, &search, &mut found),
            false => children(&path).map(|paths| pending.extend(paths.into_iter().rev())),
        };
        // One file that cannot be read should not hide the matches in the others.
        if path == search.path {
            searched?;
        }
    }
    Ok(found)
}

fn search_file(path: &str, search: &Search, found: &mut Found) -> Result<()> {
    let fold = |bytes: &[u8]| match search.ignore_case {
        true => bytes.to_ascii_lowercase(),
        false => bytes.to_vec(),
    };
    let needle = fold(search.text.as_bytes());
    let finder = memmem::Finder::new(&needle);
    let mut file = BufReader::with_capacity(64 << 10, File::open(path).map_err(at(path))?);
    if file.fill_buf()?.contains(&0) {
        return Ok(());
    }
    let (mut piece, mut start, mut line) = (Vec::new(), 0, 1);
    while file.by_ref().take(PIECE).read_until(b'\n', &mut piece)? > 0 {
        if let Some(at) = finder.find(&fold(&piece)) {
            if found.matches.len() == MATCHES {
                found.more = true;
                break;
            }
            let from = at.saturating_sub(CONTEXT);
            let to = piece.len().min(at + needle.len() + CONTEXT);
            let text = String::from_utf8_lossy(&piece[from..to]).trim_end().into();
            let (path, offset) = (path.into(), start + from as u64);
            found.matches.push(Match {
                path,
                line,
                offset,
                text,
            });
        }
        // A match may lie across the end of a piece.
        let ended = piece.ends_with(b"\n");
        let kept = if ended {
            0
        } else {
            piece.len().min(needle.len() - 1)
        };
        start += piece.drain(..piece.len() - kept).len() as u64;
        line += u64::from(ended);
    }
    Ok(())
}
