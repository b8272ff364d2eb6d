//! Stands in for the host in native tests. What is set here holds for the thread,
//! which is to say for one test. Until then, everything is refused.
//!
//! ```
//! use serde_json::json;
//! use witling_sdk::fetch::{Request, Response};
//! use witling_sdk::{gateway, log, testing};
//!
//! assert!(gateway::call::<u32>("double", &21).is_err());
//! testing::gateway(|_tool, args| Ok(json!(args.as_u64().unwrap() * 2)));
//! assert_eq!(gateway::call("double", &21), Ok(42));
//!
//! testing::fetch(|request| Ok(Response::new(404, &request.url)));
//! let response = Request::get("https://a.example/").send().unwrap();
//! assert!(response.text().unwrap_err().to_string().contains("404: https://a.example/"));
//!
//! log::warn("careful");
//! assert_eq!(testing::logs(), ["careful"]);
//! ```

use std::cell::RefCell;

use serde_json::Value;

use crate::Result;
use crate::fetch::{Error, Request, Response};

type Gateway = dyn FnMut(&str, Value) -> Result<Value>;
type Fetch = dyn FnMut(&Request) -> Result<Response, Error>;

thread_local! {
    static GATEWAY: RefCell<Option<Box<Gateway>>> = const { RefCell::new(None) };
    static FETCH: RefCell<Option<Box<Fetch>>> = const { RefCell::new(None) };
    static LOGS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// Answers calls to the gateway, given the tool's name and the arguments.
pub fn gateway(answer: impl FnMut(&str, Value) -> Result<Value> + 'static) {
    GATEWAY.set(Some(Box::new(answer)));
}

/// Answers requests.
pub fn fetch(answer: impl FnMut(&Request) -> Result<Response, Error> + 'static) {
    FETCH.set(Some(Box::new(answer)));
}

/// What has been logged since this was last asked.
pub fn logs() -> Vec<String> {
    LOGS.take()
}

/// The same functions as the imports.
pub(crate) mod host {
    use super::*;
    use crate::bindings::witling::tool::types::{Answer, Failure, Tool};
    use crate::bindings::witling::tool::{fetch, log};

    pub fn call(tool: &str, args: &str) -> Result<Answer, Failure> {
        let args = serde_json::from_str(args).expect("we wrote it");
        let value = GATEWAY.with_borrow_mut(|gateway| Some(gateway.as_mut()?(tool, args)));
        let value =
            value.ok_or_else(|| Failure::Refused("call `testing::gateway` first".into()))?;
        let value = value
            .map_err(|error| Failure::Error(error.to_string()))?
            .to_string();
        Ok(Answer {
            value,
            content: Vec::new(),
        })
    }

    pub fn tools() -> Result<Vec<Tool>, Failure> {
        Ok(Vec::new())
    }

    pub fn fetch(request: &Request) -> Result<Response, fetch::Error> {
        let unset = || {
            Err(Error::new(
                fetch::ErrorKind::HostNotAllowed,
                "call `testing::fetch` first",
            ))
        };
        let response = FETCH.with_borrow_mut(|fetch| Some(fetch.as_mut()?(request)));
        response
            .unwrap_or_else(unset)
            .map_err(|Error { kind, message }| fetch::Error { kind, message })
    }

    pub fn log(_: log::Level, message: &str) {
        LOGS.with_borrow_mut(|logs| logs.push(message.into()));
    }
}
