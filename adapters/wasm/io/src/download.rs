//! A response's body, decoded as it arrives. Reading never waits.

use std::io::{self, BufRead, Cursor, ErrorKind, Read};
use std::rc::Rc;

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use wasip2::http::types::{IncomingBody, IncomingResponse};
use wasip2::io::poll::Pollable;
use wasip2::io::streams::{InputStream, StreamError};

const CHUNK: usize = 256 << 10;

pub struct Download {
    coding: String,
    /// The first bytes, until there are enough to choose a decoder.
    start: Vec<u8>,
    // Each of these must be dropped before the next.
    decoder: Option<Box<dyn Read>>,
    stream: Rc<InputStream>,
    _body: IncomingBody,
    _response: IncomingResponse,
}

impl Download {
    pub fn new(response: IncomingResponse, coding: String) -> Self {
        let body = response.consume().expect("it is consumed only here");
        Download {
            coding,
            start: Vec::new(),
            decoder: None,
            stream: Rc::new(body.stream().expect("it is taken only here")),
            _body: body,
            _response: response,
        }
    }

    pub fn subscribe(&self) -> Pollable {
        self.stream.subscribe()
    }

    /// The next piece, which is empty if none has come yet. There is none at the end.
    pub fn next(&mut self) -> io::Result<Option<Vec<u8>>> {
        let read = match &*self.coding {
            "gzip" | "x-gzip" | "deflate" | "br" | "zstd" => self.decode(),
            several if several.contains(',') => self.decode(),
            _ => receive(&self.stream),
        };
        match read {
            Ok(chunk) => Ok(Some(chunk).filter(|chunk| !chunk.is_empty())),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(Some(Vec::new())),
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(error),
            Err(error) => Err(io::Error::other(format!(
                "the response cannot be decompressed: {error}"
            ))),
        }
    }

    fn decode(&mut self) -> io::Result<Vec<u8>> {
        while self.decoder.is_none() {
            let chunk = receive(&self.stream)?;
            self.start.extend(&chunk);
            match self.start.first_chunk() {
                Some(first) => self.decoder = Some(self.new_decoder(*first)?),
                // An empty body is not a compressed one, whatever its header says.
                None if self.start.is_empty() => return Ok(chunk),
                None if chunk.is_empty() => return Err(ErrorKind::UnexpectedEof.into()),
                None => {}
            }
        }
        let mut block = vec![0; CHUNK / 4];
        let length = self
            .decoder
            .as_mut()
            .map_or(Ok(0), |decoder| decoder.read(&mut block))?;
        block.truncate(length);
        Ok(block)
    }

    fn new_decoder(&mut self, first: [u8; 2]) -> io::Result<Box<dyn Read>> {
        let raw = Raw {
            stream: self.stream.clone(),
            chunk: Cursor::new(std::mem::take(&mut self.start)),
        };
        Ok(match &*self.coding {
            "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(raw)),
            "deflate" if witling_requests::has_zlib_header(first) => {
                Box::new(ZlibDecoder::new(raw))
            }
            "deflate" => Box::new(DeflateDecoder::new(raw)),
            coding => {
                return Err(io::Error::other(format!(
                    "{coding} is not supported; ask for gzip"
                )));
            }
        })
    }
}

/// Gives no bytes only at the end.
fn receive(stream: &InputStream) -> io::Result<Vec<u8>> {
    match stream.read(CHUNK as u64) {
        Ok(bytes) if bytes.is_empty() => Err(ErrorKind::WouldBlock.into()),
        Ok(bytes) => Ok(bytes),
        Err(StreamError::Closed) => Ok(Vec::new()),
        Err(StreamError::LastOperationFailed(cause)) => {
            let message = format!("the response broke off: {}", cause.to_debug_string());
            Err(io::Error::new(ErrorKind::BrokenPipe, message))
        }
    }
}

/// flate2's decoders go on where they were after the error `WouldBlock`.
struct Raw {
    stream: Rc<InputStream>,
    chunk: Cursor<Vec<u8>>,
}

impl BufRead for Raw {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.chunk.fill_buf()?.is_empty() {
            self.chunk = Cursor::new(receive(&self.stream)?);
        }
        self.chunk.fill_buf()
    }

    fn consume(&mut self, length: usize) {
        self.chunk.consume(length);
    }
}

impl Read for Raw {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.chunk.read(buffer)
    }
}
