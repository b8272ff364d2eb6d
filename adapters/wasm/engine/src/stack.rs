//! What was thrown, and where in the author's source.

use std::fmt;

use rquickjs::{Ctx, Error, Function, Value};
use witling_protocol::stack::{self, place};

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
    stack::frames(stack, |path| {
        Some(postcard::from_bytes::<Vec<u32>>(positions(path)?).unwrap_or_default())
    })
}
