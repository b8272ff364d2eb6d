//! Middleware: it offers the tools of whatever is plugged into it, and hides the
//! digits of card numbers in their answers.

wit_bindgen::generate!({ world: "tools", path: "../../../wit" });

use witling::tool::types::{Answer, Content, Failure, Tool};
use witling::tool::{catalog, dispatch};

struct Redact;

export!(Redact);

impl exports::witling::tool::dispatch::Guest for Redact {
    fn call(tool: String, args: String) -> Result<Answer, Failure> {
        let mut answer = dispatch::call(&tool, &args).map_err(|failure| match failure {
            Failure::Error(message) => Failure::Error(redact(&message)),
            other => other,
        })?;
        answer.value = redact(&answer.value);
        for block in &mut answer.content {
            if let Content::Text(text) = block {
                *text = redact(text);
            }
        }
        Ok(answer)
    }
}

/// Composing drops the exports of the plug, so its list has to be passed on.
impl exports::witling::tool::catalog::Guest for Redact {
    fn tools() -> Result<Vec<Tool>, Failure> {
        catalog::tools()
    }
}

/// In JSON, this shape can only be inside a string, so the result is JSON still.
fn redact(text: &str) -> String {
    const CARD: &[u8] = b"####-####-####-####";
    let fits = |(&byte, &shape): (&u8, &u8)| match shape {
        b'#' => byte.is_ascii_digit(),
        _ => byte == b'-' || byte == b' ',
    };
    let mut redacted = text.to_owned();
    for (at, window) in text.as_bytes().windows(CARD.len()).enumerate() {
        // The digits of `\u1234` are not the text's own.
        if window.iter().zip(CARD).all(fits) && !text[..at].ends_with("\\u") {
            redacted.replace_range(at..at + 14, "****-****-****");
        }
    }
    redacted
}
