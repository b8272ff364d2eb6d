//! Random values of random types survive JSON, and fit their schemas.

use fastrand::Rng;
use wasmtime::component::Val;
use witling_protocol::DEFAULT_PAYLOAD;

use super::shape::{Member, Shape};
use super::{decode, encode, schema};

fn shape(random: &mut Rng, depth: u32) -> Shape {
    let inner = |random: &mut Rng| shape(random, depth - 1);
    let members = |random: &mut Rng, odds: f32| -> Vec<Member> {
        let names = &["some", "ok", "a-b", "type"][..random.usize(1..=4)];
        let member = |name: &&str| Member::new(name, (random.f32() < odds).then(|| inner(random)));
        names.iter().map(member).collect()
    };
    match random.u8(..if depth == 0 { 10 } else { 18 }) {
        0 => Shape::Bool,
        1..=3 => Shape::Integer {
            signed: random.bool(),
            bits: 8 << random.u32(..4),
        },
        4 => Shape::F32,
        5 => Shape::F64,
        6 => Shape::Char,
        7 => Shape::String,
        8 => Shape::Enum(members(random, 0.0)),
        9 => Shape::Flags(members(random, 0.0)),
        10 => Shape::List(inner(random).into()),
        11 => Shape::Tuple((0..random.u8(1..4)).map(|_| inner(random)).collect()),
        12..=14 => Shape::Option(inner(random).into()),
        15 => Shape::Record(members(random, 1.0)),
        16 => Shape::Variant(members(random, 0.6)),
        _ => Shape::Result(
            ["ok", "err"]
                .map(|name| Member::new(name, random.bool().then(|| inner(random))))
                .into(),
        ),
    }
}

fn value(random: &mut Rng, shape: &Shape) -> Val {
    let edges = [
        0,
        u64::MAX,
        1 << 63,
        u64::MAX >> 1,
        0x7ff << 52,
        0xff80_0000,
        random.u64(..),
        random.u64(..),
    ];
    let word = random.choice(edges).unwrap();
    let payload =
        |random: &mut Rng, case: &Member| Some(Box::new(value(random, case.shape.as_ref()?)));
    match shape {
        Shape::Bool => Val::Bool(random.bool()),
        Shape::Integer {
            signed: true,
            bits: 8,
        } => Val::S8(word as _),
        Shape::Integer {
            signed: true,
            bits: 16,
        } => Val::S16(word as _),
        Shape::Integer {
            signed: true,
            bits: 32,
        } => Val::S32(word as _),
        Shape::Integer { signed: true, .. } => Val::S64(word as _),
        Shape::Integer { bits: 8, .. } => Val::U8(word as _),
        Shape::Integer { bits: 16, .. } => Val::U16(word as _),
        Shape::Integer { bits: 32, .. } => Val::U32(word as _),
        Shape::Integer { .. } => Val::U64(word),
        Shape::F32 => Val::Float32(f32::from_bits(word as _)),
        Shape::F64 => Val::Float64(f64::from_bits(word)),
        Shape::Char => Val::Char(random.char(..)),
        Shape::String => Val::String(random.choice(["", "null", "\"\\\0", "é😀"]).unwrap().into()),
        Shape::List(item) => Val::List((0..random.u8(..3)).map(|_| value(random, item)).collect()),
        Shape::Tuple(items) => Val::Tuple(items.iter().map(|item| value(random, item)).collect()),
        Shape::Option(some) => Val::Option(random.bool().then(|| value(random, some).into())),
        Shape::Record(fields) => Val::Record(
            fields
                .iter()
                .map(|field| (field.name.clone(), *payload(random, field).unwrap()))
                .collect(),
        ),
        Shape::Variant(cases) => {
            let case = random.choice(cases).unwrap();
            Val::Variant(case.name.clone(), payload(random, case))
        }
        Shape::Result(cases) if random.bool() => Val::Result(Ok(payload(random, &cases[0]))),
        Shape::Result(cases) => Val::Result(Err(payload(random, &cases[1]))),
        Shape::Enum(cases) => Val::Enum(random.choice(cases).unwrap().name.clone()),
        Shape::Flags(flags) => Val::Flags(
            flags
                .iter()
                .filter(|_| random.bool())
                .map(|flag| flag.name.clone())
                .collect(),
        ),
    }
}

#[test]
fn values_survive_json_and_fit_their_schemas() {
    let mut random = Rng::with_seed(5);
    let mut refused = 0;
    let mut memory = crate::types::Reservation::new(&Default::default());
    for _ in 0..2000 {
        let (own, other) = (shape(&mut random, 4), shape(&mut random, 1));
        let validator = jsonschema::validator_for(&schema::of(Some(&own))).unwrap();
        for _ in 0..5 {
            let value = value(&mut random, &own);
            let json = encode::json(Some(&value), usize::MAX).unwrap();
            assert_eq!(
                decode::value(&own, json.as_str(), "it", DEFAULT_PAYLOAD, &mut memory),
                Ok(value),
                "{json}"
            );
            assert!(
                validator.is_valid(&json.decode().unwrap()),
                "{json} as {own:?}"
            );
        }
        // What the schema turns down, we do too.
        let json = encode::json(Some(&value(&mut random, &other)), usize::MAX).unwrap();
        if !validator.is_valid(&json.decode().unwrap()) {
            assert!(
                decode::value(&own, json.as_str(), "it", DEFAULT_PAYLOAD, &mut memory).is_err(),
                "{json} as {own:?}"
            );
            refused += 1;
        }
    }
    assert!(refused > 1000);
}
