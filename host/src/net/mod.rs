//! The HTTP client, which every request from the host goes through.
//!
//! [`Clients`] keeps connections between calls. Its resolver hands the connector only the
//! addresses that a grant allows, so the address that was checked is the one that is used.
//! Whether a request may be made at all is decided before it gets here, in `run`.

mod client;
mod resolver;
mod tls;

use std::error::Error as StdError;
use std::io;

#[cfg(feature = "upstream")]
pub(crate) use client::Client;
pub(crate) use client::Clients;
pub(crate) use resolver::Unresolved;
pub(crate) use tls::read_certificates;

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
