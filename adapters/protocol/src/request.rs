//! Names a function, and reads a guest's request to the gateway.

use std::borrow::Cow;

use serde_json::value::RawValue;

use crate::envelope::Members;
use crate::json::text;

/// The `namespace.name` that a guest expects, given that or the gateway's
/// spelling, `namespace_name`.
pub fn function_name(tool: &str) -> Cow<'_, str> {
    match tool.split_once('_') {
        Some((namespace, name)) if !tool.contains('.') => [namespace, name].join(".").into(),
        _ => tool.into(),
    }
}

/// A guest's request to the gateway.
#[derive(Debug, PartialEq)]
pub struct Request<'a> {
    /// The tool's name, as the guest spelled it.
    pub tool: String,
    /// The arguments, as JSON text.
    pub args: &'a str,
}

impl<'a> Request<'a> {
    /// Reads a request. An error is a message for the guest.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        let malformed = |why: &str| format!("the gateway request {why}");
        let members = Members::parse(bytes).map_err(|why| malformed(&why))?;
        let tool = members.get("tool").and_then(text);
        Ok(Request {
            tool: tool.ok_or_else(|| malformed(r#"needs a "tool" that is a string"#))?,
            args: members.get("args").map_or("{}", RawValue::get),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_underscore_of_a_name_with_no_dot_is_a_dot() {
        assert_eq!(function_name("orders_look_up"), "orders.look_up");
        assert_eq!(function_name("my_orders.look_up"), "my_orders.look_up");
        assert_eq!(function_name("plain"), "plain");
    }

    #[test]
    fn args_are_any_value_and_default_to_an_object() {
        let args = |text: &'static str| Request::parse(text.as_bytes()).unwrap().args;
        assert_eq!(args(r#"{"tool":"a"}"#), "{}");
        assert_eq!(args(r#"{"tool":"a","args":null}"#), "null");
        assert_eq!(args(r#"{"args":[1.0],"tool":"a","id":3}"#), "[1.0]");
    }

    #[test]
    fn a_malformed_request_says_why() {
        for (request, why) in [
            ("{", "is not JSON"),
            (r#"["a",{}]"#, "is an array, not an object"),
            ("{}", r#"needs a "tool""#),
            (r#"{"tool":7}"#, r#"needs a "tool""#),
        ] {
            let error = Request::parse(request.as_bytes()).unwrap_err();
            assert!(error.contains(why), "{request}: {error}");
        }
    }
}
