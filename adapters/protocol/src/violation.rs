//! The ways in which a guest can break its ABI.

use crate::TooLarge;

/// A rule that the guest broke, with the message for its crash.
#[derive(Debug, PartialEq)]
pub enum Violation {
    /// The guest wrote something that its ABI does not allow.
    Protocol(String),
    /// The guest wrote more than a limit allows.
    Output(String),
}

impl From<TooLarge> for Violation {
    fn from(error: TooLarge) -> Self {
        Violation::Output(error.to_string())
    }
}
