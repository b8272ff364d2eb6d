//! Text to bytes, and bytes to text.

use encoding_rs::{Decoder, DecoderResult, Encoding};
use rquickjs::function::Func;
use rquickjs::{Class, Ctx, Object, Result};

use super::{Bytes, Opaque, with_bytes};

pub fn add_to(natives: &Object<'_>) -> Result<()> {
    natives.set("encodeUtf8", Func::from(encode))?;
    natives.set(
        "encodingName",
        Func::from(|label: String| Some(find(&label)?.name().to_ascii_lowercase())),
    )?;
    natives.set("newDecoder", Func::from(new_decoder))?;
    natives.set("decode", Func::from(decode))
}

fn encode<'js>(ctx: Ctx<'js>, text: rquickjs::String<'js>) -> Result<Bytes<'js>> {
    Bytes::new_copy(ctx, text.to_cstring()?.as_bytes())
}

fn find(label: &str) -> Option<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes())
}

fn new_decoder(ctx: Ctx<'_>, name: String, keeps_bom: bool) -> Result<Option<Class<'_, Opaque>>> {
    let decoder = find(&name).map(|encoding| {
        if keeps_bom {
            encoding.new_decoder_without_bom_handling()
        } else {
            encoding.new_decoder_with_bom_removal()
        }
    });
    decoder
        .map(|decoder| Class::instance(ctx, Opaque::new(decoder)))
        .transpose()
}

fn decode(
    decoder: Class<'_, Opaque>,
    bytes: Bytes<'_>,
    is_last: bool,
    is_fatal: bool,
) -> Option<String> {
    let decode = |decoder: &mut Decoder, bytes: &[u8]| {
        let mut text = String::new();
        let mut rest = bytes;
        loop {
            // Room for the worst case would be three times what most text needs.
            text.reserve(rest.len() + 16);
            let (result, read) =
                decoder.decode_to_string_without_replacement(rest, &mut text, is_last);
            rest = &rest[read..];
            match result {
                DecoderResult::InputEmpty => return Some(text),
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(..) if is_fatal => return None,
                DecoderResult::Malformed(..) => text.push(char::REPLACEMENT_CHARACTER),
            }
        }
    };
    decoder
        .borrow()
        .with(|decoder| with_bytes(&bytes, |bytes| decode(decoder, bytes)))?
}
