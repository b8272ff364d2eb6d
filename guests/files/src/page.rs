//! Looking inside one file.

use std::fs;
use std::io::{Read as _, Seek, SeekFrom};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use witling_sdk::{Answer, Result, bail, tool};

use crate::Room;
use crate::errors::at;
use crate::text::{self, Codec, Opened};

const USUAL: u64 = 16 << 10;
const MOST: u64 = 64 << 10;
/// The most bytes that a character has.
const CHARACTER: u64 = 4;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    /// Such as /volume/tmp/export.csv.
    path: String,
    /// Where to start, in bytes: 0, a page's `next`, or a match's `offset`.
    #[serde(default)]
    offset: u64,
    /// How many bytes at most, up to 65536. The default is 16384.
    limit: Option<u64>,
    /// Such as windows-1252, for a file that is not UTF-8 and has no byte order mark.
    encoding: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Page {
    text: String,
    /// The offset of the next page, or null after the last.
    next: Option<u64>,
    /// The size of the whole file.
    bytes: u64,
}

/// Reads a text file, a page at a time.
#[tool]
pub fn read(read: Read) -> Result<Page> {
    let (path, limit) = (&read.path, read.limit.unwrap_or(USUAL));
    let Opened {
        mut file,
        codec,
        start,
        len,
    } = text::open(path, Codec::named(read.encoding.as_deref())?)?;
    let limit = limit.clamp(CHARACTER, MOST);
    let mut offset = file.seek(SeekFrom::Start(read.offset.min(len).max(start)))?;
    let mut bytes = Vec::new();
    file.take(limit + CHARACTER)
        .read_to_end(&mut bytes)
        .map_err(at(path))?;
    if offset > start {
        offset += bytes.drain(..codec.leftover(&bytes, offset)).len() as u64;
    }
    bytes.truncate(limit as usize);

    let more_follow = offset + (bytes.len() as u64) < len;
    let Some(whole) = codec.decode(&bytes, more_follow) else {
        bail!(
            "{path} {}. If it is a picture, use view_image",
            codec.not_text()
        );
    };
    let mut text = fitting(&whole, Room::new());
    let next = (more_follow || text.len() < whole.len()).then(|| {
        text = &text[..text.rfind('\n').map_or(text.len(), |at| at + 1)];
        offset + codec.source_len(&bytes, text) as u64
    });
    Ok(Page {
        text: text.into(),
        next,
        bytes: len,
    })
}

/// As much of `text` as there is room for in a JSON string.
fn fitting(text: &str, mut room: Room) -> &str {
    let end = text.find(|c: char| {
        !room.take_bytes(match c {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            ..' ' => 6,
            _ => c.len_utf8(),
        })
    });
    &text[..end.unwrap_or(text.len())]
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Picture {
    /// A PNG, JPEG, GIF or WebP file under /volume.
    path: String,
}

/// Shows an image.
#[tool]
pub fn view_image(picture: Picture) -> Result<Answer<Picture>> {
    let path = picture.path.clone();
    fs::metadata(&path).map_err(at(&path))?;
    Ok(Answer::new(picture).image_file(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_is_measured_as_json_and_ends_between_characters() {
        assert_eq!(fitting("a€€", Room(6)), "a€");
        assert_eq!(fitting("\"\u{1}\n!", Room(10)), "\"\u{1}\n");
    }
}
