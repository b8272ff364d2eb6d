//! Messages for the operator. The model does not see them.

use std::fmt::Display;

use crate::bindings::witling::tool::log::Level;
use crate::host;

/// Logs a detail.
pub fn debug(message: impl Display) {
    host::log(Level::Debug, &message.to_string());
}

/// Logs what happened. So does `eprintln!`.
pub fn info(message: impl Display) {
    host::log(Level::Info, &message.to_string());
}

/// Logs what may be wrong.
pub fn warn(message: impl Display) {
    host::log(Level::Warn, &message.to_string());
}

/// Logs what is wrong.
pub fn error(message: impl Display) {
    host::log(Level::Error, &message.to_string());
}
