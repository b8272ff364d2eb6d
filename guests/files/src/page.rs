//! Looking inside one file.

use std::fs::{self, File};
use std::io::{Read as _, Seek, SeekFrom};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use witling_sdk::{Answer, Result, bail, tool};

use crate::at;

const USUAL: u64 = 16 << 10;
const MOST: u64 = 128 << 10;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    /// Such as /volume/tmp/export.csv.
    path: String,
    /// Where to start, in bytes: 0, a page's `next`, or a match's `offset`.
    #[serde(default)]
    offset: u64,
    /// How many bytes at most, up to 131072. The default is 16384.
    limit: Option<u64>,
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
pub fn read(
    Read {
        path,
        offset,
        limit,
    }: Read,
) -> Result<Page> {
    let (mut page, limit) = (Vec::new(), limit.unwrap_or(USUAL).clamp(4, MOST));
    let mut file = File::open(&path).map_err(at(&path))?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        bail!("{path} is a folder; use list");
    }
    file.seek(SeekFrom::Start(offset.min(metadata.len())))?;
    file.take(limit).read_to_end(&mut page).map_err(at(&path))?;
    if page.contains(&0) {
        bail!("{path} is not UTF-8 text; if it is a picture, use view_image");
    }
    let bytes = metadata.len();
    let next = (offset.saturating_add(page.len() as u64) < bytes).then(|| {
        page.truncate(clean_end(&page));
        offset + page.len() as u64
    });
    let text = String::from_utf8_lossy(&page).into();
    Ok(Page { text, next, bytes })
}

/// Ends a page after a line, or failing that between characters.
fn clean_end(page: &[u8]) -> usize {
    let line = memchr::memrchr(b'\n', page).map(|at| at + 1);
    let cut = page
        .utf8_chunks()
        .last()
        .map_or(0, |chunk| chunk.invalid().len());
    line.unwrap_or(page.len() - cut).max(1)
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
    #[test]
    fn a_page_ends_after_a_line_or_a_character() {
        assert_eq!(super::clean_end(b"a\nb\nc"), 4);
        assert_eq!(super::clean_end(&"a€€".as_bytes()[..6]), 4);
    }
}
