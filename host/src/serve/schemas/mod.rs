//! A tool's schemas as they are listed, and calls and results that agree with the listing.
//!
//! Clients want one plain object at the top of a schema. `root` makes that of what a package
//! gives. `input` and `output` each add their own members, and `headers` looks after the
//! arguments that a client repeats in HTTP headers.

mod headers;
mod input;
mod output;
mod root;
#[cfg(test)]
mod tests;

pub(super) use input::Input;
pub(super) use output::{NOTES, Output, SAVED, TEXT};
