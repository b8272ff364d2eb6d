//! Forgives two things that models and their clients do to JSON. They write `6.0` for an integer,
//! and `null` for a property that they mean to leave out.

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use super::kinds::Kinds;
use super::{Plain, list};
use crate::util::json::{MAX_DEPTH, whole_number};

/// How often a schema may be consulted for one value. The rest of the value stays as it is.
const MAX_STEPS: usize = 500_000;

impl Plain {
    /// Valid JSON without those two faults, if it has either. The order of its keys and the digits
    /// of its other numbers stay.
    pub(crate) fn tidy(&self, json: &str) -> Option<String> {
        let could_be_whole =
            |pair: &[u8]| pair == b".0" || matches!(pair, [b'0'..=b'9', b'e' | b'E']);
        if !json.contains("null") && !json.as_bytes().windows(2).any(could_be_whole) {
            return None;
        }
        let mut tidier = Tidier {
            plain: self,
            rest: json,
            tidied: String::with_capacity(json.len()),
            is_changed: false,
            steps: 0,
        };
        tidier.value(vec![&self.root], 0)?;
        tidier.is_changed.then_some(tidier.tidied)
    }
}

struct Tidier<'a> {
    plain: &'a Plain,
    rest: &'a str,
    tidied: String,
    is_changed: bool,
    steps: usize,
}

impl<'a> Tidier<'a> {
    /// Copies the next value, which any of `schemas` may describe.
    fn value(&mut self, schemas: Vec<&'a Value>, depth: usize) -> Option<()> {
        let descends = !schemas.is_empty() && depth < MAX_DEPTH && self.steps < MAX_STEPS;
        if descends && self.take("{") {
            return self.members(&self.plain.applicable(schemas), depth);
        } else if descends && self.take("[") {
            return self.items(&self.plain.applicable(schemas), depth);
        }
        let (value, kinds) = (self.next()?, kinds(&schemas));
        let wants_integer = kinds.has(Kinds::INTEGER) && !kinds.has(Kinds::FRACTION);
        let whole = wants_integer.then(|| whole_number(value)).flatten();
        self.is_changed |= whole.as_deref().is_some_and(|whole| whole != value);
        self.tidied += whole.as_deref().unwrap_or(value);
        Some(())
    }

    fn members(&mut self, mut schemas: &[&'a Value], depth: usize) -> Option<()> {
        self.tidied.push('{');
        while self.has_more("}", &mut schemas) {
            let key = self.next()?;
            let name: String = serde_json::from_str(key).ok()?;
            self.take(":");
            let own = |schema: &&'a Value| schema["properties"].get(&name);
            let other = |schema: &&'a Value| {
                schema
                    .get("additionalProperties")
                    .filter(|it| it.is_object())
            };
            let inner: Vec<_> = schemas
                .iter()
                .filter_map(|schema| own(schema).or(other(schema)))
                .collect();
            let is_optional = |schema: &&'a Value| {
                own(schema).is_some() && !list(&schema["required"]).iter().any(|it| *it == *name)
            };
            if self.rest.trim_start().starts_with("null") {
                self.steps += schemas
                    .iter()
                    .map(|schema| list(&schema["required"]).len() / 16)
                    .sum::<usize>();
                if !kinds(&inner).has(Kinds::NULL) && schemas.iter().any(is_optional) {
                    self.is_changed |= self.take("null");
                    continue;
                }
            }
            self.separate();
            self.tidied.extend([key, ":"]);
            self.value(inner, depth + 1)?;
        }
        self.tidied.push('}');
        Some(())
    }

    fn items(&mut self, mut schemas: &[&'a Value], depth: usize) -> Option<()> {
        self.tidied.push('[');
        let mut index = 0;
        while self.has_more("]", &mut schemas) {
            let item =
                |schema: &&'a Value| schema["prefixItems"].get(index).or(schema.get("items"));
            // A union's own `items` is empty, and must not stand for any value.
            let inner = schemas
                .iter()
                .filter_map(item)
                .filter(|it| it.as_object().is_some_and(|it| !it.is_empty()));
            self.separate();
            self.value(inner.collect(), depth + 1)?;
            index += 1;
        }
        self.tidied.push(']');
        Some(())
    }

    /// Moves to the next member or item, or past `end`. Past the limit, it empties `schemas`.
    fn has_more(&mut self, end: &str, schemas: &mut &[&'a Value]) -> bool {
        self.steps += schemas.len();
        if self.steps > MAX_STEPS {
            *schemas = &[];
        }
        self.take(",");
        !self.take(end)
    }

    fn separate(&mut self) {
        if !self.tidied.ends_with(['{', '[']) {
            self.tidied.push(',');
        }
    }

    /// Moves past `token`, if that comes next.
    fn take(&mut self, token: &str) -> bool {
        let rest = self.rest.trim_start().strip_prefix(token);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    /// Moves past a whole value, and gives its text.
    fn next(&mut self) -> Option<&'a str> {
        let mut values = Deserializer::from_str(self.rest).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        let value;
        (value, self.rest) = self.rest.split_at(values.byte_offset());
        Some(value.trim_start())
    }
}

fn kinds(schemas: &[&Value]) -> Kinds {
    schemas.iter().copied().map(Kinds::declared).collect()
}
