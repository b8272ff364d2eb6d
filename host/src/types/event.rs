//! What a call does, as a trace sees it.

use std::time::Duration;

use super::Outcome;

/// Something that a call did, for [`Call::trace`](crate::Call::trace).
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A request to the gateway was answered or refused.
    #[non_exhaustive]
    Gateway {
        /// How many calls the requesting one is nested in.
        depth: usize,
        /// Tells this request from every other in the process. A later one has a higher number.
        number: u64,
        /// The `number` of the request that the requesting call serves, if it is nested.
        within: Option<u64>,
        /// The name, as the guest spelled it.
        tool: &'a str,
        /// The arguments, as the guest sent them.
        args: &'a str,
        /// What the guest is told.
        outcome: &'a Outcome,
        /// How long the gateway took.
        elapsed: Duration,
    },
    /// An HTTP request ended, or was refused. Each hop of a redirect is one.
    #[non_exhaustive]
    Request {
        /// How many calls the requesting one is nested in.
        depth: usize,
        /// The `number` of the gateway request that the requesting call serves, if it is nested.
        within: Option<u64>,
        /// Such as `GET`.
        method: &'a str,
        /// Where it went. The path is left out, since it can hold a secret.
        origin: &'a str,
        /// The status, if the server answered.
        status: Option<u16>,
        /// What went wrong, before or after that.
        error: Option<&'a str>,
        /// The bytes of the request's body.
        sent: u64,
        /// The bytes of the response's body, as they arrived.
        received: u64,
        /// How long it took, to the end of that body.
        elapsed: Duration,
    },
}
