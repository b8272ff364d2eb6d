//! JavaScript clients that cut a string inside an emoji send half a surrogate pair.
//! rmcp takes that for no JSON at all, and on stdio would never answer.

use std::io;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio_util::io::StreamReader;

/// Replaces each escape of half a pair with that of U+FFFD.
pub(super) fn repair(json: &mut [u8]) {
    let unit = |json: &[u8], at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    while let Some(found) = json.iter().skip(at).position(|byte| *byte == b'\\') {
        at += found;
        match (unit(json, at), unit(json, at + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => at += 6,
            (Some(0xd800..0xe000), _) => json[at + 2..at + 6].copy_from_slice(b"fffd"),
            _ => {}
        }
        at += 2;
    }
}

/// Stdin, repaired a line at a time. A line that is longer than `max_line` is refused later.
pub(super) fn repaired_stdin(max_line: usize) -> impl AsyncRead + Send + Unpin {
    let lines = stream::try_unfold(
        BufReader::new(tokio::io::stdin()),
        move |mut stdin| async move {
            let mut line = Vec::new();
            (&mut stdin)
                .take(max_line as u64)
                .read_until(b'\n', &mut line)
                .await?;
            repair(&mut line);
            io::Result::Ok((!line.is_empty()).then(|| (Bytes::from(line), stdin)))
        },
    );
    StreamReader::new(lines.fuse().boxed())
}
