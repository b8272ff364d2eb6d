//! Takes a response's body, decoded, to where it was asked for.

use std::io::{self, BufRead, Cursor, Read};

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use url::Url;
use witling_protocol::Size;

use crate::fetch::{Error, ErrorKind, Output, ResponseBody};
use crate::files::{Target, random_name};
use crate::hop::Answer;
use crate::{Result, error};

const MAX_INLINE: Size = Size::kib(256);

pub enum Destination {
    Auto,
    Inline,
    File(Target),
}

impl Destination {
    pub fn new(output: &Output) -> Result<Self> {
        Ok(match output {
            Output::Auto => Destination::Auto,
            Output::Inline => Destination::Inline,
            Output::File(path) => Destination::File(Target::create(path)?),
        })
    }

    pub fn receive(self, answer: &mut Answer<'_>, url: &Url) -> Result<ResponseBody> {
        let coding = answer
            .header("content-encoding")
            .map(str::to_ascii_lowercase);
        let mut raw = Raw::new(answer);
        // An empty body is not a compressed one, whatever its header says.
        let is_empty = raw.fill_buf().map_err(unwrap)?.is_empty();
        let (body, decoded) = match coding.as_deref().filter(|_| !is_empty) {
            Some("gzip" | "x-gzip") => (self.store(MultiGzDecoder::new(raw), url)?, true),
            Some("deflate") => (self.store(inflate(raw).map_err(unwrap)?, url)?, true),
            _ => (self.store(raw, url)?, false),
        };
        let is_stale =
            |name: &str| decoded && matches!(name, "content-encoding" | "content-length");
        answer.headers.retain(|(name, _)| !is_stale(name));
        Ok(body)
    }

    fn store(self, mut body: impl Read, url: &Url) -> Result<ResponseBody> {
        let mut block = next_block(&mut body, Vec::new())?;
        let mut target = match self {
            Destination::File(target) => target,
            _ if block.len() <= MAX_INLINE.bytes() && str::from_utf8(&block).is_ok() => {
                return Ok(ResponseBody::Inline(String::from_utf8_lossy(&block).into()));
            }
            Destination::Auto => Target::create(&new_path(url))?,
            Destination::Inline => {
                let (kind, why) = if block.len() > MAX_INLINE.bytes() {
                    (ErrorKind::TooLarge, format!("larger than {MAX_INLINE}"))
                } else {
                    (ErrorKind::NotText, "not UTF-8 text".into())
                };
                return Err(error(
                    kind,
                    format!("the response is {why}; save it to a file"),
                ));
            }
        };
        while !block.is_empty() {
            target.append(&block)?;
            block = next_block(&mut body, block)?;
        }
        target.finish().map(ResponseBody::File)
    }
}

fn inflate<'a>(mut raw: Raw<'a>) -> io::Result<Box<dyn Read + 'a>> {
    let mut start = [0; 2];
    raw.read_exact(&mut start)?;
    let body = Cursor::new(start).chain(raw);
    if witling_requests::has_zlib_header(start) {
        return Ok(Box::new(ZlibDecoder::new(body)));
    }
    Ok(Box::new(DeflateDecoder::new(body)))
}

/// Refills `block` with one byte more than can be inline, or with all that is left.
fn next_block(body: &mut impl Read, mut block: Vec<u8>) -> Result<Vec<u8>> {
    block.clear();
    let read = body
        .take(MAX_INLINE.bytes() as u64 + 1)
        .read_to_end(&mut block);
    read.map(|_| block).map_err(unwrap)
}

/// Keeps the URL's extension, by which people and tools know a file's type.
fn new_path(url: &Url) -> String {
    let extension = url.path().rsplit_once('.').map(|(_, extension)| extension);
    let is_plain = |text: &&str| {
        (1..=8).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    let extension = extension
        .filter(is_plain)
        .map(|extension| format!(".{extension}"));
    format!(
        "/volume/tmp/download-{}{}",
        random_name(),
        extension.unwrap_or_default()
    )
}

/// Gets back the error that `Raw` wrapped. Any other is the decoder's.
fn unwrap(cause: io::Error) -> Error {
    cause.downcast().unwrap_or_else(|cause| {
        error(
            ErrorKind::Connection,
            format!("the response cannot be decompressed: {cause}"),
        )
    })
}

/// The body as it arrives.
struct Raw<'a> {
    answer: &'a Answer<'a>,
    chunk: Cursor<Vec<u8>>,
}

impl<'a> Raw<'a> {
    fn new(answer: &'a Answer<'a>) -> Self {
        let chunk = Cursor::default();
        Raw { answer, chunk }
    }
}

impl BufRead for Raw<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.chunk.fill_buf()?.is_empty() {
            self.chunk = Cursor::new(self.answer.chunk().map_err(io::Error::other)?);
        }
        self.chunk.fill_buf()
    }

    fn consume(&mut self, len: usize) {
        self.chunk.consume(len);
    }
}

impl Read for Raw<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.chunk.read(buffer)
    }
}
