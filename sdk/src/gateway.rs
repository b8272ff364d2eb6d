//! The other tools that this package was granted.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bindings::witling::tool::types::Failure;
pub use crate::bindings::witling::tool::types::Tool;
use crate::{Error, Result, host};

/// Calls `tool`, and gives its value.
pub fn call<T: DeserializeOwned>(tool: &str, args: &impl Serialize) -> Result<T> {
    let answer = host::call(tool, &serde_json::to_string(args)?).map_err(explain)?;
    let unexpected = |error| Error::new(format!("{tool} gave an unexpected answer: {error}"));
    serde_json::from_str(&answer.value).map_err(unexpected)
}

/// The tools that may be called, as far as they are known.
pub fn tools() -> Result<Vec<Tool>> {
    host::tools().map_err(explain)
}

fn explain(failure: Failure) -> Error {
    match failure {
        Failure::Error(message) | Failure::Refused(message) => Error::new(message),
        Failure::Crash(crash) => Error::new(format!("the tool crashed: {}", crash.message)),
    }
}
