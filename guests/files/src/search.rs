//! Finding text in files.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use witling_sdk::{Result, bail, tool};

use crate::Room;
use crate::browse::{children, volume};
use crate::errors::at;
use crate::text::{self, Codec};

const MATCHES: usize = 50;
const SKIPPED: usize = 20;
/// A longer line is searched in pieces of this size.
const PIECE: usize = 1 << 20;
const CONTEXT: usize = 100;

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
    /// Such as windows-1252, for files that are not UTF-8 and have no byte order mark.
    encoding: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Found {
    matches: Vec<Match>,
    /// Whether there are more; search for something narrower.
    more: bool,
    /// The first files of which some or all could not be searched.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    skipped: Vec<Skipped>,
    /// How many such files there are besides.
    #[serde(skip_serializing_if = "Option::is_none")]
    more_skipped: Option<u64>,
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

#[derive(Serialize, JsonSchema)]
pub struct Skipped {
    path: String,
    why: String,
}

/// Finds the lines of text files that contain some text. It gives the first 50.
#[tool]
pub fn search(search: Search) -> Result<Found> {
    if !(1..=1000).contains(&search.text.len()) {
        bail!("the text to find must be 1 to 1000 bytes");
    }
    // An accent may be a character of its own, as it is in text from a Mac.
    let text = &search.text;
    let mut needles = vec![text.nfc().collect(), text.clone(), text.nfd().collect()];
    if search.ignore_case {
        needles
            .iter_mut()
            .for_each(|needle| needle.make_ascii_lowercase());
    }
    needles.dedup();
    let mut searcher = Searcher {
        needles,
        ignore_case: search.ignore_case,
        codec: Codec::named(search.encoding.as_deref())?,
        found: Found::default(),
        room: Room::new(),
    };
    let mut pending = vec![search.path.clone()];
    while let Some(path) = pending.pop().filter(|_| !searcher.found.more) {
        let searched = if Path::new(&path).is_file() {
            searcher.file(&path)
        } else {
            let paths = children(&path).map_err(at(&path));
            paths.map(|paths| pending.extend(paths.into_iter().rev()))
        };
        match searched {
            // One file that cannot be read should not hide the matches in the others.
            Err(error) if path != search.path => searcher.skip(&path, error.to_string()),
            searched => searched?,
        }
    }
    Ok(searcher.found)
}

struct Searcher {
    /// The forms of the text to find.
    needles: Vec<String>,
    ignore_case: bool,
    codec: Codec,
    found: Found,
    room: Room,
}

impl Searcher {
    fn file(&mut self, path: &str) -> Result<()> {
        let opened = text::open(path, self.codec)?;
        let (codec, mut offset) = (opened.codec, opened.start);
        let mut file = BufReader::with_capacity(64 << 10, opened.file);
        let is_nul = |unit: &[u8]| unit.iter().all(|&byte| byte == 0);
        if file.fill_buf()?.chunks_exact(codec.unit()).any(is_nul) {
            self.skip(path, format!("it {}", codec.not_text()));
            return Ok(());
        }
        let newline = codec.encode("\n")?;
        let (mut piece, mut line, mut first_skipped) = (Vec::new(), 1, None);
        while !self.found.more && read_line(&mut file, &newline, &mut piece)? {
            let goes_on = piece.len() >= PIECE && !piece.ends_with(&newline);
            let mut done = piece.len();
            if let Some(text) = codec.decode(&piece, goes_on) {
                let source_len = |end: usize| codec.source_len(&piece, &text[..end]);
                if let Some((from, to)) = self.excerpt(&text) {
                    self.add(Match {
                        path: path.into(),
                        line,
                        offset: offset + source_len(from) as u64,
                        text: text[from..to].trim_end().into(),
                    });
                }
                if goes_on {
                    // A match may lie across the end of a piece.
                    let longest = self.needles.iter().map(String::len).max().unwrap_or(1);
                    let rest = text.len().saturating_sub(longest - 1);
                    done = source_len(text.ceil_char_boundary(rest));
                }
            } else {
                first_skipped = first_skipped.or(Some(line));
            }
            offset += piece.drain(..done).len() as u64;
            line += u64::from(!goes_on);
        }
        if let Some(line) = first_skipped {
            self.skip(path, format!("line {line} {}", codec.not_text()));
        }
        Ok(())
    }

    /// The part of `line` around its first match.
    fn excerpt(&self, line: &str) -> Option<(usize, usize)> {
        let folded = self.ignore_case.then(|| line.to_ascii_lowercase());
        let find = |needle| Some((folded.as_deref().unwrap_or(line).find(needle)?, needle));
        let (at, needle): (_, &String) = self.needles.iter().find_map(find)?;
        Some((
            line.ceil_char_boundary(at.saturating_sub(CONTEXT)),
            line.floor_char_boundary(at + needle.len() + CONTEXT),
        ))
    }

    fn add(&mut self, found: Match) {
        let matches = &mut self.found.matches;
        let fits = matches.len() < MATCHES && self.room.take(&found);
        if fits || matches.is_empty() {
            matches.push(found);
        } else {
            self.found.more = true;
        }
    }

    fn skip(&mut self, path: &str, why: String) {
        let path = path.into();
        let skipped = Skipped { path, why };
        if self.found.skipped.len() < SKIPPED && self.room.take(&skipped) {
            self.found.skipped.push(skipped);
        } else {
            *self.found.more_skipped.get_or_insert(0) += 1;
        }
    }
}

/// Adds to `piece` until it is full or has a whole line. False if the file had no more.
fn read_line(file: &mut impl BufRead, newline: &[u8], piece: &mut Vec<u8>) -> io::Result<bool> {
    let (before, last) = (piece.len(), newline[newline.len() - 1]);
    let mut file = file.take((PIECE - before) as u64);
    while file.read_until(last, piece)? > 0 {
        // In UTF-16, the bytes of a line break also occur across two other characters.
        if piece.ends_with(newline) && piece.len().is_multiple_of(newline.len()) {
            break;
        }
    }
    Ok(piece.len() > before)
}
