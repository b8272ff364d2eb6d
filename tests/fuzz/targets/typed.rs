//! Any names and schemas give WIT that parses.
#![no_main]

use arbitrary::{Result, Unstructured};
use serde_json::{Map, Value, json};
use witling_adapters::Signature;
use witling_adapters::typed::Bindings;

const KEYWORDS: &str = "type properties required items prefixItems additionalProperties enum const oneOf anyOf allOf \
    $ref $defs title description format nullable default maxItems a b";
const WORDS: &str = "object array string integer number boolean null uint8 # #/$defs/a #/properties/a #/oneOf/0 a b";

fn word(u: &mut Unstructured<'_>, words: &str) -> Result<String> {
    match u.ratio(1, 8)? {
        true => u.arbitrary(),
        false => Ok(u
            .choose(&Vec::from_iter(words.split_whitespace()))?
            .to_string()),
    }
}

fn value(u: &mut Unstructured<'_>, depth: u32) -> Result<Value> {
    let len = u.int_in_range(0..=4)?;
    Ok(match u.int_in_range(0..=if depth == 0 { 3 } else { 7 })? {
        0 | 1 => word(u, WORDS)?.into(),
        2 => json!(u.arbitrary::<Option<bool>>()?),
        3 => len.into(),
        4 => (0..len)
            .map(|_| value(u, depth - 1))
            .collect::<Result<_>>()?,
        _ => (0..len)
            .map(|_| Ok((word(u, KEYWORDS)?, value(u, depth - 1)?)))
            .collect::<Result<Map<_, _>>>()?
            .into(),
    })
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let u = &mut Unstructured::new(bytes);
    let mut tool = || Ok((word(u, "a.b a.B b json")?, value(u, 7)?.to_string()));
    let tools: Vec<_> = (0..3)
        .map(|_| tool())
        .collect::<Result<_>>()
        .unwrap_or_default();
    let signatures = tools.iter().map(|(name, schema)| Signature {
        name,
        description: name,
        input: schema,
        output: Some(schema),
    });
    let package = tools.first().map_or("", |tool| &tool.0);
    Bindings::new(package, &Vec::from_iter(signatures))
        .unwrap()
        .wit()
        .unwrap();
});
