//! Forgives two things that models and their clients do to JSON. They write `6.0` for an integer,
//! and `null` for a property that they mean to leave out.

use std::collections::HashMap;

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};
use witling_protocol::scan;

use super::kinds::Kinds;
use super::{Case, Plain, list, spend};
use crate::util::json::{MAX_DEPTH, each_member, whole_number};

/// The work that one value may take, in looks at a schema. The rest of the value stays as it is.
const MAX_STEPS: usize = 1_000_000;
/// Reading this many bytes again counts as a step.
const BYTES_PER_STEP: usize = 16;

impl Plain {
    /// Valid JSON without those two faults, if it has either. The order of its keys and the digits
    /// of its other numbers stay.
    pub(crate) fn tidy(&self, json: &str) -> Option<String> {
        if !could_need_tidying(json) {
            return None;
        }
        let mut tidier = Tidier {
            plain: self,
            rest: json,
            tidied: String::with_capacity(json.len()),
            is_changed: false,
            steps: MAX_STEPS,
        };
        tidier.value(vec![vec![&self.root]], 0)?;
        tidier.is_changed.then_some(tidier.tidied)
    }
}

/// Whether `json` has a null, or a number with a fraction or an exponent. Long strings are skipped quickly.
fn could_need_tidying(mut json: &str) -> bool {
    let could_be_whole = |pair: &[u8]| matches!(pair, b".0" | [b'0'..=b'9', b'e' | b'E']);
    loop {
        let (bare, rest) = json.split_at(json.find('"').unwrap_or(json.len()));
        if bare.contains("null") || bare.as_bytes().windows(2).any(could_be_whole) {
            return true;
        }
        let Some((_, after)) = scan::split(rest) else {
            return false;
        };
        json = after;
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
    /// Copies the next value, which should fit one of `described`.
    fn value(&mut self, described: Vec<Case<'a>>, depth: usize) -> Option<()> {
        let described = described.into_iter().filter(|case| !case.is_empty());
        let mut cases: Vec<_> = described
            .flat_map(|case| self.plain.cases(case, &mut self.steps))
            .collect();
        if depth == MAX_DEPTH || self.steps == 0 {
            cases.clear();
        }
        let kind = match self.rest.trim_start().as_bytes().first()? {
            b'{' => Kinds::OBJECT,
            b'[' => Kinds::ARRAY,
            _ => Kinds::INTEGER,
        };
        cases.retain(|case| Kinds::common(case).has(kind));
        match kind {
            Kinds::OBJECT if !cases.is_empty() => self.members(&cases, depth),
            Kinds::ARRAY if !cases.is_empty() => self.items(&cases, depth),
            _ => self.scalar(&cases),
        }
    }

    fn scalar(&mut self, cases: &[Case<'a>]) -> Option<()> {
        let value = self.next()?;
        let typed = cases.iter().map(|case| Kinds::common(case));
        let kinds: Kinds = typed.filter(|kinds| *kinds != Kinds::ALL).collect();
        let wants_integer = kinds.has(Kinds::INTEGER) && !kinds.has(Kinds::FRACTION);
        let whole = wants_integer.then(|| whole_number(value)).flatten();
        self.is_changed |= whole.as_deref().is_some_and(|whole| whole != value);
        self.tidied += whole.as_deref().unwrap_or(value);
        Some(())
    }

    fn members(&mut self, cases: &[Case<'a>], depth: usize) -> Option<()> {
        let meant = self.meant(cases)?;
        let cost = cases.iter().map(Vec::len).sum();
        self.take("{");
        self.tidied.push('{');
        while self.has_more("}") {
            let key = self.next()?;
            let name: String = serde_json::from_str(key).ok()?;
            self.take(":");
            let mut described = Vec::new();
            if spend(&mut self.steps, cost) {
                if self.rest.trim_start().starts_with("null")
                    && self.is_needless(&name, cases, &meant)
                {
                    self.is_changed |= self.take("null");
                    continue;
                }
                described.extend(meant.iter().map(|case| of_member(case, &name)));
            }
            self.separate();
            self.tidied.extend([key, ":"]);
            self.value(described, depth + 1)?;
        }
        self.tidied.push('}');
        Some(())
    }

    /// The cases that the next object could be meant as, by its tags and by what they require.
    fn meant<'b>(&mut self, cases: &'b [Case<'a>]) -> Option<Vec<&'b Case<'a>>> {
        let all = Vec::from_iter(cases);
        if cases.len() == 1 {
            return Some(all);
        }
        let start = self.rest;
        let object = self.next()?;
        self.rest = start;
        let names = cases
            .iter()
            .flatten()
            .flat_map(|schema| list(&schema["required"]));
        let mut given: HashMap<_, _> = names
            .filter_map(|name| Some((name.as_str()?, None)))
            .collect();
        if !spend(
            &mut self.steps,
            given.len() * cases.len() + object.len() / BYTES_PER_STEP,
        ) {
            return Some(Vec::new());
        }
        each_member(object, |name, json| {
            _ = given.get_mut(name).map(|found| *found = Some(json))
        })?;
        let is_met = |case: &Case<'a>, name: &str| {
            let schemas = declared(case, name);
            match given[name] {
                None => false,
                Some("null") => Kinds::common(&schemas).has(Kinds::NULL),
                Some(json) => schemas.iter().all(|schema| could_be_tag(schema, json)),
            }
        };
        let mut meant = all.clone();
        meant.retain(|case| required(case).all(|name| is_met(case, name)));
        Some(if meant.is_empty() { all } else { meant })
    }

    /// Whether some case has a property `name` that cannot be null, and no case that could be
    /// meant wants it as it is.
    fn is_needless(&mut self, name: &str, cases: &[Case<'a>], meant: &[&Case<'a>]) -> bool {
        let takes_null = |case: &Case<'a>| {
            let schemas = declared(case, name);
            (!schemas.is_empty()).then(|| Kinds::common(&schemas).has(Kinds::NULL))
        };
        let mut requires =
            |case| required(case).any(|other| !spend(&mut self.steps, 1) || other == name);
        cases.iter().any(|case| takes_null(case) == Some(false))
            && !meant
                .iter()
                .any(|case| takes_null(case) == Some(true) || requires(case))
    }

    fn items(&mut self, cases: &[Case<'a>], depth: usize) -> Option<()> {
        let cost = cases.iter().map(Vec::len).sum();
        self.take("[");
        self.tidied.push('[');
        let mut index = 0;
        while self.has_more("]") {
            let item =
                |schema: &&'a Value| schema["prefixItems"].get(index).or(schema.get("items"));
            let mut described = Vec::new();
            if spend(&mut self.steps, cost) {
                described.extend(
                    cases
                        .iter()
                        .map(|case| case.iter().filter_map(item).collect()),
                );
            }
            self.separate();
            self.value(described, depth + 1)?;
            index += 1;
        }
        self.tidied.push(']');
        Some(())
    }

    /// Moves to the next member or item, or past `end`.
    fn has_more(&mut self, end: &str) -> bool {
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

fn required<'a>(case: &Case<'a>) -> impl Iterator<Item = &'a str> {
    case.iter()
        .flat_map(|schema| list(&schema["required"]))
        .filter_map(Value::as_str)
}

fn declared<'a>(case: &Case<'a>, name: &str) -> Case<'a> {
    case.iter()
        .filter_map(|schema| schema["properties"].get(name))
        .collect()
}

/// What describes the member `name`. A lone pattern is taken to match, as it does in a map.
fn of_member<'a>(case: &Case<'a>, name: &str) -> Case<'a> {
    let describe = |schema: &&'a Value| {
        let other = match schema["patternProperties"].as_object() {
            Some(patterns) => patterns.values().next().filter(|_| patterns.len() == 1),
            None => schema.get("additionalProperties"),
        };
        schema["properties"]
            .get(name)
            .or(other.filter(|other| other.is_object()))
    };
    case.iter().filter_map(describe).collect()
}

/// False only if `schema` allows one string, and `json` is another.
fn could_be_tag(schema: &Value, json: &str) -> bool {
    let tag = match list(&schema["enum"]) {
        [only] => only,
        _ => &schema["const"],
    };
    let given = json
        .strip_prefix('"')
        .and_then(|text| text.strip_suffix('"'));
    tag.as_str()
        .zip(given)
        .is_none_or(|(tag, given)| tag == given || given.contains('\\'))
}
