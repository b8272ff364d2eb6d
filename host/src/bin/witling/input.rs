//! Text from files and stdin.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Enough for the largest arguments in any encoding, and for many replies.
const MAX_BYTES: usize = 16 << 20;

/// The JSON text that an ARGS argument stands for.
pub(crate) fn arguments(argument: String) -> Result<String, String> {
    match argument.strip_prefix('@') {
        Some(path) => file(Path::new(path)),
        None if argument == "-" => text("stdin", Ok(io::stdin())),
        None if argument.ends_with(".json") => {
            Err(format!("to read the arguments from a file, write @{argument}"))
        }
        None => Ok(argument),
    }
}

pub(crate) fn file(path: &Path) -> Result<String, String> {
    text(path.display(), File::open(path))
}

fn text(name: impl Display, reader: io::Result<impl Read>) -> Result<String, String> {
    let mut bytes = Vec::new();
    reader
        .and_then(|reader| reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("{name}: {error}"))?;
    if bytes.len() > MAX_BYTES {
        return Err(format!(
            "{name} is too large: arguments may be 1 MiB, and a file of replies 16 MiB"
        ));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into()),
        (_, encoding, true) => Err(format!("{name} is not {} text", encoding.name())),
    }
}
