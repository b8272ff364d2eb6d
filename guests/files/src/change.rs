//! Writing, editing and deleting.

use std::fs::{self, File, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write as _};
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use witling_sdk::{Result, bail, tool};

use crate::errors::{at, refused_write};
use crate::text::{self, Codec, Opened};

/// An edit holds the file several times over, within the 512 MiB of a call.
const MAX_EDITED: usize = 32 << 20;
/// Before text is added to a file, this much of the file is checked to be in the same encoding.
const CHECKED: u64 = 1 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    /// Under /volume/tmp, or /volume/data if that is there. Folders are created.
    path: String,
    text: String,
    /// Add to the end of the file, and do not replace it.
    #[serde(default)]
    append: bool,
    /// Such as windows-1252. The default is UTF-8, or what the mark of a file that is added to says.
    encoding: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Written {
    path: String,
    /// The size of the file now.
    bytes: u64,
}

/// Writes a text file.
#[tool]
pub fn write(
    Write {
        path,
        text,
        append,
        encoding,
    }: Write,
) -> Result<Written> {
    if path.ends_with('/') || path.ends_with("/.") {
        bail!("{path}: name a file; its folders are created with it");
    }
    let file = Path::new(&path);
    let codec = Codec::named(encoding.as_deref())?;
    let has_text = fs::metadata(file).is_ok_and(|found| found.is_file() && found.len() > 0);
    let bytes = if append && has_text {
        continuation(&path, codec, &text)?
    } else {
        codec.encode(&[codec.mark(), &text].concat())?
    };
    let write = || {
        fs::create_dir_all(file.with_file_name(""))?;
        if append {
            let mut file = OpenOptions::new().append(true).create(true).open(file)?;
            file.write_all(&bytes).map_err(refused_write)?;
        } else {
            replace(file, &bytes)?;
        }
        io::Result::Ok(fs::metadata(file)?.len())
    };
    let bytes = write().map_err(at(&path))?;
    Ok(Written { path, bytes })
}

/// Encodes `text` as the file that it is to be added to.
fn continuation(path: &str, given: Codec, text: &str) -> Result<Vec<u8>> {
    let Opened { file, codec, .. } = text::open(path, given)?;
    let mut start = Vec::new();
    file.take(CHECKED).read_to_end(&mut start)?;
    let bytes = codec.encode(text)?;
    // ASCII suits every encoding but UTF-16, which shows itself by its zero bytes.
    if bytes.is_ascii() && codec.unit() == 1 && !start.contains(&0) {
        return Ok(bytes);
    }
    let Some(own) = codec.decode(&start, true) else {
        bail!("{path} {}", codec.not_text());
    };
    if Codec::named(None)?
        .decode(&start, true)
        .is_some_and(|utf8| utf8 != own)
    {
        bail!("{path} is UTF-8 text; leave out `encoding`");
    }
    Ok(bytes)
}

/// Writes under another name first, so that a full volume does not cost the earlier file. The
/// host deletes what is left under that name.
fn replace(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let name = format!(".{:x}.witling-partial", RandomState::new().hash_one(0));
    let partial = file.with_file_name(name);
    File::create(&partial)?
        .write_all(bytes)
        .map_err(refused_write)?;
    fs::rename(partial, file)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    path: String,
    /// The exact text to replace. It must occur once, unless `replace_all` is true.
    old_text: String,
    /// What takes its place.
    new_text: String,
    /// Replace every occurrence.
    #[serde(default)]
    replace_all: bool,
    /// Such as windows-1252, for a file that is not UTF-8 and has no byte order mark.
    encoding: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Edited {
    path: String,
    /// How many occurrences were replaced.
    replaced: usize,
    /// The size of the file now.
    bytes: usize,
}

/// Replaces exact text in a file. The rest of the file, its encoding and its line ends stay.
#[tool]
pub fn edit(edit: Edit) -> Result<Edited> {
    let Edit {
        path,
        old_text: mut old,
        new_text: mut new,
        ..
    } = edit;
    if old.is_empty() {
        bail!("`old_text` is empty; to add text, use write with `append`");
    }
    let opened = text::open(&path, Codec::named(edit.encoding.as_deref())?)?;
    check_size(&path, opened.len)?;
    let codec = opened.codec;
    let bytes = fs::read(&path).map_err(at(&path))?;
    let (mark, mut rest) = bytes.split_at(bytes.len().min(opened.start as usize));
    let Some(text) = codec.decode(rest, false) else {
        bail!("{path} {}", codec.not_text());
    };
    // Models write a bare line feed, whatever they have read.
    let lines = text.matches('\n').count();
    let crlf_lines = text.matches("\r\n").count();
    if crlf_lines > 0 && (crlf_lines == lines || !text.contains(&old)) {
        [old, new] = [old, new].map(|text| text.replace("\r\n", "\n").replace('\n', "\r\n"));
    }
    let replaced = text.matches(&old).count();
    if replaced == 0 {
        bail!("{path} does not have `old_text`; it must match exactly, white space included");
    } else if !edit.replace_all && text.find(&old) != text.rfind(&old) {
        // Two occurrences may overlap, and then count as one.
        let replaced = replaced.max(2);
        bail!(
            "{path} has `old_text` {replaced} times; add the text around the one that you mean, \
             or set `replace_all`"
        );
    }

    // Only the new text is encoded, since some encodings have two forms of one character.
    let new = codec.encode(&new)?;
    let mut edited = mark.to_vec();
    for kept in text.split(&old).take(replaced) {
        let (kept, after) = rest.split_at(codec.source_len(rest, kept));
        edited.extend([kept, &new].concat());
        rest = &after[codec.source_len(after, &old)..];
        check_size(&path, edited.len() as u64)?;
    }
    edited.extend(rest);
    replace(Path::new(&path), &edited).map_err(at(&path))?;
    Ok(Edited {
        path,
        replaced,
        bytes: edited.len(),
    })
}

fn check_size(path: &str, len: u64) -> Result<()> {
    if len > MAX_EDITED as u64 {
        bail!("{path}: an edited file may have {} MiB", MAX_EDITED >> 20);
    }
    Ok(())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Delete {
    path: String,
    /// Needed for a folder that is not empty.
    #[serde(default)]
    recursive: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Deleted {
    deleted: String,
}

/// Deletes a file or a folder.
#[tool]
pub fn delete(Delete { path, recursive }: Delete) -> Result<Deleted> {
    let components: Vec<_> = Path::new(&path).components().collect();
    if components.len() < 4 || components.contains(&std::path::Component::ParentDir) {
        bail!("{path}: name something inside /volume/tmp or /volume/data, without `..`");
    }
    let deleted = match (Path::new(&path).is_dir(), recursive) {
        (false, _) => fs::remove_file(&path),
        (true, false) => fs::remove_dir(&path),
        (true, true) => fs::remove_dir_all(&path),
    };
    deleted.map_err(at(&path))?;
    Ok(Deleted { deleted: path })
}
