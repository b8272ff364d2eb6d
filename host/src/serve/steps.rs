//! Gathers what a call does, for its record and for its trace.

use std::mem;
use std::sync::{Arc, Mutex};

use super::records::GatewayCall;
use super::telemetry::Step;
use crate::util::lock;
use crate::{Call, Event, Reservation};

/// The most gateway calls that a record names.
const MAX_GATEWAY_CALLS: usize = 32;
/// The most spans that one call has inside it, and about what each holds.
const MAX_SPANS: usize = 1000;
const SPAN_BYTES: usize = 1 << 10;

#[derive(Default)]
pub(super) struct Steps(Arc<Mutex<(Vec<GatewayCall>, Vec<Step>)>>);

impl Steps {
    /// Spans are gathered only if there is a count for their memory.
    pub(super) fn follow(&self, call: Call, span_memory: Option<Reservation>) -> Call {
        let (gathered, span_memory) = (self.0.clone(), span_memory.map(Mutex::new));
        call.trace(move |event| {
            let (gateway_calls, spans) = &mut *lock(&gathered);
            if let Event::Gateway {
                depth,
                tool,
                outcome,
                ..
            } = event
                && gateway_calls.len() < MAX_GATEWAY_CALLS
            {
                gateway_calls.push(GatewayCall {
                    tool: format!("{tool:.200}"),
                    depth: *depth,
                    status: outcome.status(),
                });
            }
            if spans.len() < MAX_SPANS
                && span_memory
                    .as_ref()
                    .is_some_and(|memory| lock(memory).grow(SPAN_BYTES).is_ok())
            {
                spans.extend(Step::of_event(event));
            }
        })
    }

    pub(super) fn take(&self) -> (Vec<GatewayCall>, Vec<Step>) {
        mem::take(&mut lock(&self.0))
    }
}
