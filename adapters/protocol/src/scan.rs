//! Finds where a JSON value ends, and checks it on the way.
//!
//! Large payloads are mostly long strings, so those are read many bytes at a time. This accepts what
//! serde_json's `RawValue` does. It cannot say what is wrong, so serde_json is asked after a failure.

const BLOCK: usize = 32;

/// The one JSON value in `text`, without the white space around it.
pub fn whole(text: &str) -> Option<&str> {
    let (value, rest) = split(text)?;
    skip_space(rest.as_bytes()).is_empty().then_some(value)
}

/// The JSON value that `text` starts with, and what follows that value.
pub fn split(text: &str) -> Option<(&str, &str)> {
    let start = skip_space(text.as_bytes());
    let rest = skip_value(start)?;
    text[text.len() - start.len()..].split_at_checked(start.len() - rest.len())
}

fn skip_value(mut rest: &[u8]) -> Option<&[u8]> {
    // This has the closing bracket of each array and object that is open.
    let mut open = Vec::new();
    loop {
        if open.last() == Some(&b'}') {
            rest = skip_string(skip_space(rest).strip_prefix(b"\"")?)?;
            rest = skip_space(rest).strip_prefix(b":")?;
        }
        rest = match skip_space(rest) {
            [b'"', string @ ..] => skip_string(string)?,
            [bracket @ (b'[' | b'{'), inside @ ..] => {
                let close = if *bracket == b'[' { b']' } else { b'}' };
                let Some(after) = skip_space(inside).strip_prefix(&[close]) else {
                    open.push(close);
                    rest = inside;
                    continue;
                };
                after
            }
            [b'n', b'u', b'l', b'l', after @ ..]
            | [b't', b'r', b'u', b'e', after @ ..]
            | [b'f', b'a', b'l', b's', b'e', after @ ..] => after,
            [b'-', number @ ..] | number => skip_number(number)?,
        };
        while let Some(close) = open.last() {
            let next;
            (next, rest) = skip_space(rest).split_first()?;
            match next {
                b',' => break,
                _ if next == close => open.pop(),
                _ => return None,
            };
        }
        if open.is_empty() {
            return Some(rest);
        }
    }
}

fn skip_space(mut rest: &[u8]) -> &[u8] {
    while let [b' ' | b'\t' | b'\n' | b'\r', after @ ..] = rest {
        rest = after;
    }
    rest
}

fn skip_digits(digits: &[u8]) -> Option<&[u8]> {
    let len = digits
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    (len > 0).then(|| &digits[len..])
}

fn skip_number(number: &[u8]) -> Option<&[u8]> {
    let mut rest = match number {
        [b'0', b'0'..=b'9', ..] => return None,
        _ => skip_digits(number)?,
    };
    if let [b'.', fraction @ ..] = rest {
        rest = skip_digits(fraction)?;
    }
    match rest {
        [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] => {
            skip_digits(exponent)
        }
        _ => Some(rest),
    }
}

/// Skips what follows a string's opening quote.
fn skip_string(mut rest: &[u8]) -> Option<&[u8]> {
    loop {
        rest = match &rest[plain_len(rest)..] {
            [b'"', after @ ..] => return Some(after),
            [
                b'\\',
                b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't',
                after @ ..,
            ] => after,
            [b'\\', b'u', a, b, c, d, after @ ..]
                if [a, b, c, d].into_iter().all(u8::is_ascii_hexdigit) =>
            {
                after
            }
            _ => return None,
        };
    }
}

/// How many bytes at the start of `text` stand for themselves in a JSON string.
pub fn plain_len(text: &[u8]) -> usize {
    let (blocks, _) = text.as_chunks::<BLOCK>();
    let skipped = BLOCK
        * blocks
            .iter()
            .take_while(|block| is_plain_block(block))
            .count();
    skipped
        + text[skipped..]
            .iter()
            .take_while(|&&byte| is_plain(byte))
            .count()
}

fn is_plain(byte: u8) -> bool {
    (byte >= b' ') & (byte != b'"') & (byte != b'\\')
}

/// With no early exit, this compiles to vector instructions.
#[cfg(not(target_feature = "simd128"))]
fn is_plain_block(block: &[u8; BLOCK]) -> bool {
    block.iter().fold(true, |all, &byte| all & is_plain(byte))
}

/// The bridges are optimised for size, so the compiler would not vectorise them by itself.
#[cfg(target_feature = "simd128")]
fn is_plain_block(block: &[u8; BLOCK]) -> bool {
    use std::arch::wasm32::{u8x16_eq, u8x16_lt, u8x16_splat, u64x2, v128_any_true, v128_or};
    let (words, _) = block.as_chunks::<8>();
    let special = |at: usize| {
        let bytes = u64x2(
            u64::from_le_bytes(words[at]),
            u64::from_le_bytes(words[at + 1]),
        );
        let equals = |byte| u8x16_eq(bytes, u8x16_splat(byte));
        v128_or(
            u8x16_lt(bytes, u8x16_splat(b' ')),
            v128_or(equals(b'"'), equals(b'\\')),
        )
    };
    !v128_any_true(v128_or(special(0), special(2)))
}

#[cfg(test)]
mod tests {
    use serde_json::value::RawValue;

    use super::*;

    fn agree(text: &str) -> bool {
        let expected = serde_json::from_str(text).ok().map(RawValue::get);
        assert_eq!(whole(text), expected, "{text:?}");
        expected.is_some()
    }

    #[test]
    fn it_agrees_with_serde_json_on_every_short_text() {
        let pieces = [
            "[", "]", "{", "}", ",", ":", "\"\"", "0", "1", "-", ".", "e", " ", "null",
        ];
        let mut valid = 0;
        for len in 0..=5 {
            for number in 0..pieces.len().pow(len) {
                let piece = |place| pieces[number / pieces.len().pow(place) % pieces.len()];
                valid += usize::from(agree(&String::from_iter((0..len).map(piece))));
            }
        }
        assert!(valid > 100, "{valid}");
    }

    #[test]
    fn it_agrees_after_any_change_to_one_character() {
        let long = "x".repeat(3 * BLOCK);
        let text = format!(
            r#" {{"a": [true, false, -0.5E+3, {{}}], "é\ud800\n": "{long}", "b": {{"c": [[]]}}}} "#
        );
        assert!(agree(&text));
        for (at, old) in text.char_indices() {
            let (before, after) = (&text[..at], &text[at + old.len_utf8()..]);
            agree(before);
            agree(&[before, after].concat());
            for new in (0..=0xa0).map(char::from) {
                agree(&format!("{before}{new}{after}"));
            }
        }
    }
}
