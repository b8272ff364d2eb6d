//! Errors that tell the model what to do about them.

use std::io::{self, ErrorKind};
use std::path::Path;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use witling_sdk::Error;

use crate::browse::children;

const DATA: &str = "/volume/data";

/// Names the path in an error.
pub fn at(path: &str) -> impl Fn(io::Error) -> Error {
    move |error| {
        let why = match error.kind() {
            _ if !path.starts_with('/') => {
                format!("write a whole path, such as /volume/tmp/{path}")
            }
            _ if Path::new(path).starts_with(DATA) && !Path::new(DATA).exists() => {
                format!("{DATA} was not granted; use /volume/tmp")
            }
            ErrorKind::NotFound => {
                let hint = look_alike(Path::new(path)).map(|other| suggest(&other));
                format!(
                    "there is no such file or folder{}",
                    hint.unwrap_or_default()
                )
            }
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
                "the volume is full, or this call has written all that it may; \
                 delete what is no longer needed"
                    .into()
            }
            ErrorKind::DirectoryNotEmpty => {
                "the folder is not empty; set `recursive` to delete it all".into()
            }
            ErrorKind::AlreadyExists | ErrorKind::NotADirectory => {
                "a part of the path is a file, and not a folder".into()
            }
            _ => error.to_string(),
        };
        Error::new(format!("{path}: {why}"))
    }
}

/// The C library of WASI 0.2 reports every write that the host refuses as an I/O error.
pub fn refused_write(error: io::Error) -> io::Error {
    const WASI_EIO: i32 = 29;
    match error.raw_os_error() {
        Some(WASI_EIO) => ErrorKind::StorageFull.into(),
        _ => error,
    }
}

/// A path that exists, and that a reader could take for `path`.
fn look_alike(path: &Path) -> Option<String> {
    let wanted = look(path.to_str()?);
    let parent = path.parent()?;
    let parent = if parent.exists() || parent == Path::new("/volume") {
        parent.to_str()?.into()
    } else {
        look_alike(parent)?
    };
    let mut others = children(&parent).ok()?.into_iter();
    others.find(|other| look(other) == wanted)
}

/// What is left of a name without its case, its accents, and the choice among similar marks.
fn look(name: &str) -> String {
    let plain = name.nfkd().filter_map(|c| match c {
        '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{feff}' => None,
        '\u{2010}'..='\u{2015}' | '\u{2212}' => Some('-'),
        '‘' | '’' | 'ʼ' => Some('\''),
        '“' | '”' => Some('"'),
        _ if is_combining_mark(c) => None,
        _ => Some(c),
    });
    let plain: String = plain.flat_map(char::to_lowercase).collect();
    plain.trim_end_matches([' ', '/']).into()
}

/// The model cannot see how two such names differ, so it also gets the escapes to copy.
fn suggest(path: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    let json = serde_json::Value::from(path).to_string();
    if json.is_ascii() {
        return format!("; did you mean {json}?");
    }
    let escaped: String = json.encode_utf16().map(escape).collect();
    format!("; did you mean {json}? In JSON, that is {escaped}")
}
