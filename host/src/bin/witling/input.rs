//! Text from files and stdin.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use witling_protocol::Size;

const MAX_REPLIES: Size = Size::mib(16);
/// Arguments are read up to this many times their limit, which is room for any encoding. The
/// call itself then applies the limit exactly.
const READ_PER_PAYLOAD: usize = 4;

/// The JSON text that an ARGS argument stands for. `payload` is the call's limit, in bytes.
pub(crate) fn arguments(argument: String, payload: u64) -> Result<String, String> {
    let payload = Size::new(payload as usize);
    let most = MAX_REPLIES.bytes().max(READ_PER_PAYLOAD * payload.bytes());
    let rule = format!("arguments may be {payload}, unless --payload-kib allows more");
    match argument.strip_prefix('@') {
        Some(path) => text(path, File::open(crate::args::expanded(path)?), most, &rule),
        None if argument == "-" => text("stdin", Ok(io::stdin()), most, &rule),
        None if argument.ends_with(".json") => Err(format!(
            "to read the arguments from a file, write @{argument}"
        )),
        None => Ok(argument),
    }
}

/// The text of a file of canned replies, or of cases. `what` says which.
pub(crate) fn small_file(path: &Path, what: &str) -> Result<String, String> {
    let rule = format!("a file of {what} may be {MAX_REPLIES}");
    text(path.display(), File::open(path), MAX_REPLIES.bytes(), &rule)
}

/// Reads up to `most` bytes of text. `rule` explains the refusal of more.
fn text(
    name: impl Display,
    reader: io::Result<impl Read>,
    most: usize,
    rule: &str,
) -> Result<String, String> {
    let mut bytes = Vec::new();
    reader
        .and_then(|reader| reader.take(most as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("{name}: {error}"))?;
    if bytes.len() > most {
        return Err(format!("{name} is too large: {rule}"));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into()),
        (_, encoding, true) => Err(format!("{name} is not {} text", encoding.name())),
    }
}
