//! From JSON to a component's values. Numbers are read from their own digits, so
//! none is rounded on the way.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Deserialize;
use serde_json::value::RawValue;
use wasmtime::component::Val;
use witling_protocol::Size;

use super::shape::{Member, Shape, range};
use crate::types::Reservation;
use crate::util::json::whole_number;

/// `{}` can stand for thousands of optional fields, each a value with a name. So the values have
/// a limit of their own, which is this or a multiple of the payload limit, whichever is larger.
const MIN_ROOM: Size = Size::mib(64);
const ROOM_PER_PAYLOAD: usize = 16;

/// Counts the memory that decoded values take.
struct Room<'a> {
    limit: Size,
    used: Cell<usize>,
    memory: RefCell<&'a mut Reservation>,
}

impl Room<'_> {
    fn take(&self, bytes: usize) -> Result<()> {
        self.used.update(|used| used + bytes);
        if self.used.get() > self.limit.bytes() {
            return Err(format!(
                "the arguments unfold into more than the limit of {}",
                self.limit
            ));
        }
        // Rounding up keeps this off the total that all threads share.
        let counted = self.used.get().next_multiple_of(16 << 10);
        let mut memory = self.memory.borrow_mut();
        memory.resize(counted).map_err(|busy| busy.to_string())
    }
}

type Object<'a> = BTreeMap<String, &'a RawValue>;
type Result<T = Val> = std::result::Result<T, String>;

/// `path` says where `json` is, for an error.
pub(super) fn value(
    shape: &Shape,
    json: &str,
    path: &str,
    payload: Size,
    memory: &mut Reservation,
) -> Result {
    let room = Room {
        limit: MIN_ROOM.max(Size::new(ROOM_PER_PAYLOAD * payload.bytes())),
        used: Cell::new(0),
        memory: RefCell::new(memory),
    };
    part(shape, json, path, &room)
}

fn part(shape: &Shape, json: &str, path: &str, room: &Room) -> Result {
    let searched = match shape {
        Shape::Variant(members) | Shape::Enum(members) | Shape::Flags(members) => members.len(),
        _ => 0,
    };
    room.take(size_of::<Val>() + path.len() + searched)?;
    let unfit = || format!("{path} must be {}, and is {json:.80}", expectation(shape));
    let item =
        |index, shape, json: &RawValue| part(shape, json.get(), &format!("{path}[{index}]"), room);
    let items = || parse::<Vec<&RawValue>>(json).ok_or_else(unfit);
    Ok(match shape {
        Shape::Bool => Val::Bool(parse(json).ok_or_else(unfit)?),
        &Shape::Integer { signed, bits } => integer(json, signed, bits).ok_or_else(unfit)?,
        Shape::F32 => Val::Float32(float(json, f32::is_finite).ok_or_else(unfit)?),
        Shape::F64 => Val::Float64(float(json, f64::is_finite).ok_or_else(unfit)?),
        Shape::Char => Val::Char(parse(json).ok_or_else(unfit)?),
        Shape::String => Val::String(parse(json).ok_or_else(unfit)?),
        Shape::List(shape) => {
            let items = items()?.into_iter().enumerate();
            Val::List(
                items
                    .map(|(index, json)| item(index, shape, json))
                    .collect::<Result<_>>()?,
            )
        }
        Shape::Tuple(shapes) => {
            let items = Some(items()?).filter(|items| items.len() == shapes.len());
            let items = shapes.iter().zip(items.ok_or_else(unfit)?).enumerate();
            Val::Tuple(
                items
                    .map(|(index, (shape, json))| item(index, shape, json))
                    .collect::<Result<_>>()?,
            )
        }
        Shape::Option(_) if json == "null" => Val::Option(None),
        Shape::Option(some) if matches!(**some, Shape::Option(_)) => {
            let (_, json) = tagged(json)
                .filter(|(tag, _)| tag == "some")
                .ok_or_else(unfit)?;
            let some = part(some, json.ok_or_else(unfit)?, &format!("{path}.some"), room)?;
            Val::Option(Some(some.into()))
        }
        Shape::Option(some) => Val::Option(Some(part(some, json, path, room)?.into())),
        Shape::Record(fields) => record(fields, parse(json).ok_or_else(unfit)?, path, room)?,
        Shape::Variant(cases) => {
            let (name, payload) = case(cases, json, path, room).ok_or_else(unfit)??;
            Val::Variant(name, payload)
        }
        Shape::Result(cases) => match case(&**cases, json, path, room).ok_or_else(unfit)?? {
            (name, payload) if name == "ok" => Val::Result(Ok(payload)),
            (_, payload) => Val::Result(Err(payload)),
        },
        Shape::Enum(cases) => Val::Enum(
            parse(json)
                .filter(|name: &String| has(cases, name))
                .ok_or_else(unfit)?,
        ),
        Shape::Flags(flags) => {
            let names = parse::<Vec<String>>(json);
            Val::Flags(
                names
                    .filter(|names| names.iter().all(|name| has(flags, name)))
                    .ok_or_else(unfit)?,
            )
        }
    })
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Option<T> {
    serde_json::from_str(json).ok()
}

fn has(members: &[Member], name: &str) -> bool {
    members.iter().any(|member| member.name == name)
}

fn integer(json: &str, signed: bool, bits: u32) -> Option<Val> {
    let digits = whole_number(json)?;
    Some(match (signed, bits) {
        (true, 8) => Val::S8(digits.parse().ok()?),
        (true, 16) => Val::S16(digits.parse().ok()?),
        (true, 32) => Val::S32(digits.parse().ok()?),
        (true, _) => Val::S64(digits.parse().ok()?),
        (false, 8) => Val::U8(digits.parse().ok()?),
        (false, 16) => Val::U16(digits.parse().ok()?),
        (false, 32) => Val::U32(digits.parse().ok()?),
        (false, _) => Val::U64(digits.parse().ok()?),
    })
}

fn float<T: FromStr + Copy>(json: &str, is_finite: fn(T) -> bool) -> Option<T> {
    match parse::<String>(json).as_deref() {
        Some(name @ ("NaN" | "Infinity" | "-Infinity")) => name.parse().ok(),
        _ => json.parse().ok().filter(|&number| is_finite(number)),
    }
}

fn record(fields: &[Member], object: Object<'_>, path: &str, room: &Room) -> Result {
    if let Some(key) = object.keys().find(|key| !has(fields, key)) {
        return Err(format!(
            "{path} cannot have {key:.80?}; it takes {}",
            listed(fields)
        ));
    }
    let fields = fields
        .iter()
        .filter_map(|field| Some((field, field.shape.as_ref()?)));
    let fields = fields.map(|(field, shape)| {
        let path = format!("{path}.{}", field.name);
        let json = match object.get(&field.name) {
            Some(json) => json.get(),
            None if field.is_optional() => "null",
            None => {
                return Err(format!(
                    "{path} is missing; it must be {}",
                    expectation(shape)
                ));
            }
        };
        Ok((field.name.clone(), part(shape, json, &path, room)?))
    });
    fields.collect::<Result<_>>().map(Val::Record)
}

/// Takes `"name"` or `{"name": payload}`.
fn tagged(json: &str) -> Option<(String, Option<&str>)> {
    if let Some(name) = parse(json) {
        return Some((name, None));
    }
    let mut object = parse::<Object<'_>>(json).filter(|object| object.len() == 1)?;
    object
        .pop_first()
        .map(|(name, payload)| (name, Some(payload.get())))
}

/// Gives nothing if `json` is no case at all, and an error if its payload is wrong.
fn case(
    cases: &[Member],
    json: &str,
    path: &str,
    room: &Room,
) -> Option<Result<(String, Option<Box<Val>>)>> {
    let (name, payload) = tagged(json)?;
    let payload = match (&cases.iter().find(|case| case.name == name)?.shape, payload) {
        (Some(shape), Some(json)) => {
            part(shape, json, &format!("{path}.{name}"), room).map(|value| Some(value.into()))
        }
        (None, None) => Ok(None),
        _ => return None,
    };
    Some(payload.map(|payload| (name, payload)))
}

fn listed(members: &[Member]) -> String {
    let names: Vec<_> = members
        .iter()
        .map(|member| format!("{:?}", member.name))
        .collect();
    if names.is_empty() {
        "nothing".into()
    } else {
        names.join(", ")
    }
}

fn expectation(shape: &Shape) -> String {
    let one_of = |cases: &[Member]| {
        let forms = cases.iter().map(|case| match case.shape {
            Some(_) => format!("{{{:?}: …}}", case.name),
            None => format!("{:?}", case.name),
        });
        format!("one of {}", forms.collect::<Vec<_>>().join(", "))
    };
    match shape {
        Shape::Bool => "true or false".into(),
        &Shape::Integer { signed, bits } => {
            let (least, most) = range(signed, bits);
            format!(
                "an integer from {least} to {most} ({}{bits})",
                if signed { 's' } else { 'u' }
            )
        }
        Shape::F32 => "a number (f32)".into(),
        Shape::F64 => "a number (f64)".into(),
        Shape::Char => "a string of one character".into(),
        Shape::String => "a string".into(),
        Shape::List(_) => "an array".into(),
        Shape::Tuple(items) => format!("an array of {} items", items.len()),
        Shape::Option(_) => r#"null or {"some": …}"#.into(),
        Shape::Record(fields) => format!("an object with {}", listed(fields)),
        Shape::Variant(cases) | Shape::Enum(cases) => one_of(cases),
        Shape::Result(cases) => one_of(&**cases),
        Shape::Flags(flags) => format!("an array of any of {}", listed(flags)),
    }
}
