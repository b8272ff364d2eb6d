//! Works on JSON as text. A tree of the same JSON can be a hundred times as large, and loses the
//! order of keys and the digits of long numbers.

use std::borrow::Cow;
#[cfg(feature = "upstream")]
use std::fmt;
#[cfg(feature = "upstream")]
use std::ops::Range;

#[cfg(feature = "upstream")]
use memchr::memchr;
use serde::Deserialize;
#[cfg(feature = "upstream")]
use serde::de::{Deserializer, MapAccess, Visitor};
#[cfg(feature = "upstream")]
use serde_json::value::RawValue;
use witling_protocol::scan;

/// serde_json refuses deeper values, and the parsers of other languages have similar limits.
pub(super) const MAX_DEPTH: usize = 128;
/// Beyond this, an `f64` lacks some of the whole numbers.
pub(super) const MAX_EXACT: f64 = (1_u64 << 53) as f64;

/// The value that `keys` lead to, through objects. Of two members with one key, the later counts.
#[cfg(feature = "upstream")]
pub(crate) fn member<'a>(json: &'a str, keys: &[&str]) -> Option<&'a str> {
    keys.iter().try_fold(json, |json, key| {
        let mut found = None;
        each_member(json, |name, value| {
            found = (name == *key).then_some(value).or(found)
        })?;
        found
    })
}

/// Shows `visit` each key of an object, with its value. Gives nothing if `json` is no object.
pub(crate) fn each_member<'a>(json: &'a str, mut visit: impl FnMut(&str, &'a str)) -> Option<()> {
    let after = |mark: char, text: &'a str| {
        text.trim_start_matches([' ', '\t', '\n', '\r'])
            .strip_prefix(mark)
    };
    let mut rest = after('{', json)?;
    if after('}', rest).is_some() {
        return Some(());
    }
    loop {
        let (key, value);
        (key, rest) = scan::split(rest)?;
        (value, rest) = scan::split(after(':', rest)?)?;
        visit(&serde_json::from_str::<Key<'_>>(key).ok()?.0, value);
        match after(',', rest) {
            Some(more) => rest = more,
            None => return after('}', rest).map(drop),
        }
    }
}

/// A member of an object whose text may be cut short.
#[cfg(feature = "upstream")]
pub(crate) fn early_member<'a>(start: &'a [u8], key: &str) -> Option<&'a str> {
    let mut found = None;
    let visit = |name: &str, value| found = (name == key).then_some(value).or(found);
    _ = serde_json::Deserializer::from_slice(start).deserialize_map(Members(visit));
    found
}

/// The last member of an object of which only the end is known, if that member has this key.
#[cfg(feature = "upstream")]
pub(crate) fn last_member<'a>(end: &'a [u8], key: &str) -> Option<&'a str> {
    let end = end.utf8_chunks().last()?.valid().trim_end();
    let (_, rest) = end.strip_suffix('}')?.rsplit_once(&format!("\"{key}\""))?;
    let value = rest.trim_start().strip_prefix(':')?;
    serde_json::from_str(value).ok().map(RawValue::get)
}

/// Puts `replacement` in the place of `part`, which [`member`] found in `json`.
#[cfg(feature = "upstream")]
pub(crate) fn replace(json: &str, part: &str, replacement: &str) -> String {
    let Range { start, end } = part.as_bytes().as_ptr_range();
    let offset = |pointer: *const u8| pointer.addr() - json.as_ptr().addr();
    [&json[..offset(start)], replacement, &json[offset(end)..]].concat()
}

/// Writes valid JSON again without white space or needless escapes. Gives nothing if a usual
/// parser would refuse it, because it nests too deeply or has half a surrogate pair.
#[cfg(feature = "upstream")]
pub(crate) fn compact(json: &str) -> Option<String> {
    let mut compacted = String::with_capacity(json.len());
    let mut depth = 0_usize;
    for token in tokens(json) {
        match token.as_bytes()[0] {
            b' ' | b'\t' | b'\n' | b'\r' => continue,
            b'"' if memchr(b'\\', token.as_bytes()).is_some() => {
                let text: String = serde_json::from_str(token).ok()?;
                compacted += &serde_json::to_string(&text).ok()?;
                continue;
            }
            b'[' | b'{' if depth == MAX_DEPTH => return None,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.checked_sub(1)?,
            _ => {}
        }
        compacted += token;
    }
    compacted.shrink_to_fit();
    Some(compacted)
}

/// A number as an integer is written, if it is whole. To JSON Schema, `6.0` and `1e3` are integers.
pub(crate) fn whole_number(json: &str) -> Option<Cow<'_, str>> {
    let number: f64 = json.parse().ok()?;
    let (digits, fraction) = json.split_once('.').unwrap_or((json, ""));
    if number != 0.0 && !json.contains(['e', 'E']) {
        return fraction
            .bytes()
            .all(|digit| digit == b'0')
            .then_some(digits.into());
    }
    let is_whole = number.fract() == 0.0 && number.abs() <= MAX_EXACT;
    is_whole.then(|| (number as i64).to_string().into())
}

/// About how many bytes a `serde_json::Value` of this text would take, and not less.
pub(crate) fn tree_size(json: &str) -> usize {
    let size = |token: &str| match token.as_bytes()[0] {
        // A map's first node has room for eleven members.
        b'{' => 768,
        b'[' => 160,
        b',' | b':' => 64,
        b'"' => 32 + token.len(),
        _ => 0,
    };
    tokens(json).map(size).sum()
}

/// Splits text into whole strings, and single characters of anything else.
fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let len = match rest.chars().next()? {
            '"' => scan::split(rest).map_or(rest.len(), |(string, _)| string.len()),
            other => other.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(len);
        Some(token)
    })
}

#[cfg(feature = "upstream")]
struct Members<F>(F);

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

#[cfg(feature = "upstream")]
impl<'de, F: FnMut(&str, &'de str)> Visitor<'de> for Members<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<(), A::Error> {
        while let Some((Key(key), value)) = members.next_entry::<_, &RawValue>()? {
            self.0(&key, value.get());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_is_found_and_replaced_in_the_text() {
        let json = r#"{"a": {"b": 1, "\u0062": [2, "}"]}, "c": 3}"#;
        let found = member(json, &["a", "b"]).unwrap();
        assert_eq!(found, r#"[2, "}"]"#);
        assert_eq!(
            replace(json, found, "0"),
            r#"{"a": {"b": 1, "\u0062": 0}, "c": 3}"#
        );
        assert_eq!(member(json, &["c", "d"]), None);
        assert_eq!(early_member(br#"{"id": 7, "a": "cu"#, "id"), Some("7"));
        assert_eq!(last_member(br#"t"}, "id": 7}"#, "id"), Some("7"));
        assert_eq!(last_member(br#"t", "id": 7}}"#, "id"), None);
    }

    #[test]
    fn a_whole_number_keeps_every_digit() {
        for (json, whole) in [
            ("6.00", "6"),
            ("-0.0", "0"),
            ("1.5e3", "1500"),
            ("18446744073709551615.0", "18446744073709551615"),
        ] {
            assert_eq!(whole_number(json).unwrap(), whole);
        }
        for json in ["6.5", "9007199254740993.5", "1e-1", "1e30", "\"6\"", "null"] {
            assert_eq!(whole_number(json), None);
        }
    }

    #[test]
    fn compacting_keeps_order_and_digits() {
        let json = "{ \"z\" :\r\n 123456789012345678901234567890.10, \"a\": \"\\u00e9 \\\"\\n\" }";
        assert_eq!(
            compact(json).unwrap(),
            r#"{"z":123456789012345678901234567890.10,"a":"é \"\n"}"#
        );
        assert_eq!(compact(r#""\ud800""#), None);
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(compact(&nested(MAX_DEPTH)).is_some());
        assert_eq!(compact(&nested(MAX_DEPTH + 1)), None);
    }
}
