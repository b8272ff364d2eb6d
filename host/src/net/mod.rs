//! The HTTP client, which every request from the host goes through.
//!
//! [`Clients`] keeps connections between calls, and `retry` sends a request again when one of them
//! has gone. The `resolver` hands the `connector` only the addresses that a grant allows, so the
//! address that was checked is the one that is used, unless there is a `proxy`.
//! `operator` asks the operator's own servers for small things, such as a user's credentials.
//! Whether a request may be made at all is decided before it gets here, in `run`.

mod client;
mod connector;
mod operator;
mod proxy;
mod resolver;
mod retry;
mod tls;

use std::error::Error as StdError;
use std::io;

pub(crate) use client::{Client, Clients, Reach};
pub(crate) use operator::Question;
pub(crate) use proxy::Proxy;
#[cfg(feature = "upstream")]
pub(crate) use proxy::take_password;
pub(crate) use resolver::Unresolved;
pub(crate) use tls::read_certificates;

type BoxError = Box<dyn StdError + Send + Sync>;

/// The innermost cause of a failed request, which is the one worth showing.
pub(crate) fn root_cause<'a>(
    mut error: &'a (dyn StdError + 'static),
) -> &'a (dyn StdError + 'static) {
    loop {
        // `source` of an I/O error skips the error that it wraps.
        let wrapped = error.downcast_ref().and_then(io::Error::get_ref);
        match wrapped
            .map(|inner| inner as &dyn StdError)
            .or_else(|| error.source())
        {
            Some(next) if !error.is::<Unresolved>() => error = next,
            _ => return error,
        }
    }
}
