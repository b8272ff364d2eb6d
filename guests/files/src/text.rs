//! A file's encoding, which its byte order mark or the model tells. It is never guessed.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use witling_sdk::{Result, bail};

use crate::errors::at;

#[derive(Clone, Copy)]
pub struct Codec(&'static Encoding);

/// A file that is open just after its byte order mark.
pub struct Opened {
    pub file: File,
    pub codec: Codec,
    /// Where the text starts.
    pub start: u64,
    pub len: u64,
}

/// A byte order mark outranks `given`.
pub fn open(path: &str, given: Codec) -> Result<Opened> {
    let mut file = File::open(path).map_err(at(path))?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        bail!("{path} is a folder; use list");
    }
    let mut first = Vec::new();
    file.by_ref().take(3).read_to_end(&mut first)?;
    let (encoding, mark) = Encoding::for_bom(&first).unwrap_or((given.0, 0));
    Ok(Opened {
        start: file.seek(SeekFrom::Start(mark as u64))?,
        file,
        codec: Codec(encoding),
        len: metadata.len(),
    })
}

impl Codec {
    pub fn named(label: Option<&str>) -> Result<Self> {
        let Some(label) = label else {
            return Ok(Codec(UTF_8));
        };
        // An encoding with shift states could not be read from an offset.
        let codec = Encoding::for_label(label.as_bytes()).map(Codec);
        match codec.filter(|codec| codec.0.is_ascii_compatible() || codec.unit() == 2) {
            Some(codec) => Ok(codec),
            None => bail!(
                "{label:.50?} is not an encoding that can be used; some are utf-8, \
                 windows-1252, utf-16le, shift_jis and gbk"
            ),
        }
    }

    /// How many bytes a code unit has.
    pub fn unit(self) -> usize {
        1 + usize::from(self.0 == UTF_16LE || self.0 == UTF_16BE)
    }

    /// What a new file starts with.
    pub fn mark(self) -> &'static str {
        if self.unit() == 2 { "\u{feff}" } else { "" }
    }

    /// How many of the first `bytes`, which are at `offset`, end a character that began earlier.
    pub fn leftover(self, bytes: &[u8], offset: u64) -> usize {
        if self.0 == UTF_8 {
            let continues = |byte: &&u8| **byte & 0xc0 == 0x80;
            return bytes.iter().take(3).take_while(continues).count();
        }
        let odd = (offset % self.unit() as u64) as usize;
        let high_byte = bytes.get(odd + usize::from(self.0 == UTF_16LE));
        let ends_pair = self.unit() == 2 && high_byte.is_some_and(|byte| byte & 0xfc == 0xdc);
        bytes.len().min(odd + 2 * usize::from(ends_pair))
    }

    /// The text of `bytes`, unless they are not text. If more of them follow, a last character
    /// that is cut short is left out.
    pub fn decode(self, bytes: &[u8], more_follow: bool) -> Option<String> {
        let mut decoder = self.0.new_decoder_without_bom_handling();
        let most = decoder.max_utf8_buffer_length_without_replacement(bytes.len())?;
        let mut text = String::with_capacity(most);
        let (end, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, !more_follow);
        (end == DecoderResult::InputEmpty && !text.contains('\0')).then_some(text)
    }

    /// How many of `bytes` it takes to make `start`, which is the start of their text.
    pub fn source_len(self, bytes: &[u8], start: &str) -> usize {
        if self.0 == UTF_8 {
            return start.len();
        }
        let mut decoder = self.0.new_decoder_without_bom_handling();
        let mut made = 0;
        let is_needed = |byte: &&[u8]| {
            let is_needed = made < start.len();
            made += decoder.decode_to_utf8(byte, &mut [0; 16], false).2;
            is_needed
        };
        bytes.chunks(1).take_while(is_needed).count()
    }

    pub fn encode(self, text: &str) -> Result<Vec<u8>> {
        // encoding_rs follows browsers, which never write UTF-16.
        if self.0 == UTF_16LE {
            return Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
        } else if self.0 == UTF_16BE {
            return Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
        }
        let (bytes, ..) = self.0.encode(text);
        // A character that the encoding lacks becomes other characters.
        if self.0.decode_without_bom_handling(&bytes).0 != text {
            bail!("the text has a character that {} lacks", self.0.name());
        }
        Ok(bytes.into())
    }

    /// What the model is told when `decode` gives nothing. It reads on from the file's name.
    pub fn not_text(self) -> String {
        format!(
            "is not {} text, or has a NUL; if you know its encoding, such as windows-1252 or \
             utf-16le, pass that as `encoding`",
            self.0.name()
        )
    }
}
