//! What was thrown, and where in the author's source.

use std::fmt;

use rquickjs::{Ctx, Error, Function, Value};

pub struct Thrown {
    /// Such as `TypeError`. It is empty for what is not an `Error`.
    name: String,
    pub message: String,
    frames: Vec<String>,
}

impl Thrown {
    pub fn catch<'a>(
        ctx: &Ctx<'_>,
        error: Error,
        positions: impl Fn(&str) -> Option<&'a [u8]>,
    ) -> Self {
        if !error.is_exception() {
            return Thrown {
                name: String::new(),
                message: error.to_string(),
                frames: Vec::new(),
            };
        }
        Self::new(&ctx.catch(), positions)
    }

    pub fn new<'a>(value: &Value<'_>, positions: impl Fn(&str) -> Option<&'a [u8]>) -> Self {
        let member = |name| {
            text(
                &value
                    .as_object()?
                    .get::<_, Value>(name)
                    .ok()
                    .filter(Value::is_string)?,
            )
        };
        Thrown {
            name: member("name").unwrap_or_default(),
            message: member("message")
                .filter(|message| !message.is_empty())
                .or_else(|| text(value))
                .unwrap_or_default(),
            frames: frames(&member("stack").unwrap_or_default(), positions),
        }
    }

    /// As a compiler would put it.
    pub fn in_one_line(&self) -> String {
        match self.frames.first() {
            Some(frame) => format!("{}: {}", place(frame), self.summary()),
            None => self.message.clone(),
        }
    }

    fn summary(&self) -> String {
        match &*self.name {
            "" => self.message.clone(),
            name => format!("{name}: {}", self.message),
        }
    }
}

impl fmt::Display for Thrown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summary())?;
        self.frames
            .iter()
            .try_for_each(|frame| write!(f, "\n{frame}"))
    }
}

fn text(value: &Value<'_>) -> Option<String> {
    let json = || value.ctx().json_stringify(value).ok()??.to_string().ok();
    let json = (value.is_object() && !value.is_error())
        .then(json)
        .flatten();
    // Half a surrogate pair has no form in UTF-8.
    let coerce = || {
        value
            .ctx()
            .eval::<Function, _>("(value) => String(value).toWellFormed()")
    };
    json.or_else(|| coerce().ok()?.call((value,)).ok())
}

/// The lines of a stack that are in the realm's own files, at their places in its source.
pub fn frames<'a>(stack: &str, positions: impl Fn(&str) -> Option<&'a [u8]>) -> Vec<String> {
    let locate = |frame: &str| {
        let (rest, column) = place(frame).rsplit_once(':')?;
        let (path, line) = rest.rsplit_once(':')?;
        let (line, column) = original(positions(path)?, (line.parse().ok()?, column.parse().ok()?));
        Some(frame.replace(place(frame), &format!("{path}:{line}:{column}")))
    };
    stack.lines().filter_map(locate).collect()
}

/// A frame is `at PLACE`, or `at FUNCTION (PLACE)`.
fn place(frame: &str) -> &str {
    let frame = frame.trim().trim_start_matches("at ");
    let inner = || Some(frame.strip_suffix(')')?.split_once(" (")?.1);
    inner().unwrap_or(frame)
}

/// QuickJS counts from 1.
fn original(positions: &[u8], at: (u32, u32)) -> (u32, u32) {
    let positions: Vec<u32> = postcard::from_bytes(positions).unwrap_or_default();
    let (tokens, _) = positions.as_chunks::<4>();
    // A place in a line's indentation belongs to that line's first token.
    let mut on_line = tokens.iter().filter(|token| token[0] + 1 == at.0);
    let token = on_line
        .clone()
        .rfind(|token| token[1] < at.1)
        .or_else(|| on_line.next());
    let token = token.or_else(|| tokens.iter().rfind(|token| token[0] < at.0));
    token.map_or(at, |token| (token[2] + 1, token[3] + 1))
}
