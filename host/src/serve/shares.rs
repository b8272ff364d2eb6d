//! Shares the running calls, the queue and the connections between tokens and subjects.
//!
//! By default, an identity can take a place only while it has fewer than are free. One alone therefore
//! gets half, two get a third each, and some places are always left for whoever comes next. A call takes as
//! many places as its package's weight, since that is what it takes of the pool.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

use super::admission::Busy;
use super::identity::Identity;
use crate::util::lock;

/// This is room for a full share of the running calls and of the queue, and as many streams.
const DEFAULT_CONNECTIONS: usize = 2048;

/// Clones are cheap, and share the same counts.
#[derive(Clone)]
pub(super) struct Shares(Arc<Mutex<State>>);

struct State {
    places: usize,
    free: usize,
    waiting: usize,
    next_ticket: u64,
    shares: HashMap<Arc<str>, Share>,
}

#[derive(Default)]
struct Share {
    running: usize,
    /// The places that its running calls have.
    taken: usize,
    concurrency: Option<usize>,
    waiting: VecDeque<Waiter>,
    open: usize,
    /// This includes the calls that wait for their package to load, and so have no place yet.
    in_flight: usize,
}

struct Waiter {
    ticket: u64,
    weight: usize,
    start: oneshot::Sender<()>,
}

/// A call's place, first in the queue and then among those that run. Dropping it gives that up.
pub(super) struct Place {
    shares: Shares,
    key: Arc<str>,
    ticket: u64,
    weight: usize,
    turn: Option<oneshot::Receiver<()>>,
}

/// Counts a request or a stream until it is dropped.
pub(super) struct Open(Shares, Arc<str>);

/// Counts a call from its admission until it is dropped.
pub(super) struct InFlight(Shares, Arc<str>);

impl Shares {
    pub(super) fn new(concurrency: usize) -> Self {
        Shares(Arc::new(Mutex::new(State {
            places: concurrency,
            free: concurrency,
            waiting: 0,
            next_ticket: 0,
            shares: HashMap::new(),
        })))
    }

    /// Counts a call, unless the identity has more in flight than the server still has `room` for.
    pub(super) fn admit(&self, identity: &Identity, room: usize) -> Result<InFlight, Busy> {
        let mut state = lock(&self.0);
        let share = state.shares.entry(identity.key.clone()).or_default();
        if share.in_flight > room + 1 + identity.allowance.concurrency.unwrap_or(0) {
            return Err(Busy::Share);
        }
        share.in_flight += 1;
        Ok(InFlight(self.clone(), identity.key.clone()))
    }

    pub(super) fn enter(
        &self,
        identity: &Identity,
        weight: u32,
        max_queue: usize,
    ) -> Result<Place, Busy> {
        let mut guard = lock(&self.0);
        let state = &mut *guard;
        let weight = state.places.min(weight as usize);
        let share = state.shares.entry(identity.key.clone()).or_default();
        share.concurrency = identity.allowance.concurrency;
        state.next_ticket += 1;
        let turn = if share.waiting.is_empty() && share.may_start(weight, state.free) {
            share.running += 1;
            share.taken += weight;
            state.free -= weight;
            None
        } else if share.waiting.len() + state.waiting < max_queue {
            let (start, turn) = oneshot::channel();
            share.waiting.push_back(Waiter {
                ticket: state.next_ticket,
                weight,
                start,
            });
            state.waiting += 1;
            Some(turn)
        } else {
            state.forget_if_idle(&identity.key);
            return Err(Busy::Share);
        };
        Ok(Place {
            shares: self.clone(),
            key: identity.key.clone(),
            ticket: state.next_ticket,
            weight,
            turn,
        })
    }

    /// Gives nothing if the identity has as many open as it may.
    pub(super) fn open(&self, identity: &Identity) -> Option<Open> {
        let mut state = lock(&self.0);
        let share = state.shares.entry(identity.key.clone()).or_default();
        (share.open
            < identity
                .allowance
                .connections
                .unwrap_or(DEFAULT_CONNECTIONS))
        .then(|| {
            share.open += 1;
            Open(self.clone(), identity.key.clone())
        })
    }
}

impl Share {
    fn may_start(&self, weight: usize, free: usize) -> bool {
        weight <= free
            && self
                .concurrency
                .map_or(self.taken < free, |most| self.running < most)
    }
}

impl State {
    /// Starts the calls that now may, those of whoever has the fewest running first.
    fn start_waiting(&mut self) {
        while self.waiting > 0 {
            let ready = self.shares.values_mut().filter(|share| {
                share
                    .waiting
                    .front()
                    .is_some_and(|next| share.may_start(next.weight, self.free))
            });
            let Some(share) = ready.min_by_key(|share| (share.taken, share.waiting[0].ticket))
            else {
                return;
            };
            if let Some(next) = share.waiting.pop_front() {
                _ = next.start.send(());
                share.running += 1;
                share.taken += next.weight;
                self.waiting -= 1;
                self.free -= next.weight;
            }
        }
    }

    fn forget_if_idle(&mut self, key: &str) {
        if self.shares.get(key).is_some_and(|share| {
            share.running + share.waiting.len() + share.open + share.in_flight == 0
        }) {
            self.shares.remove(key);
        }
    }
}

impl Place {
    /// Waits until the call may run.
    pub(super) async fn turn(&mut self) {
        if let Some(turn) = self.turn.take() {
            _ = turn.await;
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let state = &mut *lock(&self.shares.0);
        let Some(share) = state.shares.get_mut(&self.key) else {
            return;
        };
        if let Ok(index) = share
            .waiting
            .binary_search_by_key(&self.ticket, |waiter| waiter.ticket)
        {
            share.waiting.remove(index);
            state.waiting -= 1;
        } else {
            share.running -= 1;
            share.taken -= self.weight;
            state.free += self.weight;
        }
        state.start_waiting();
        state.forget_if_idle(&self.key);
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let mut state = lock(&self.0.0);
        if let Some(share) = state.shares.get_mut(&self.1) {
            share.open -= 1;
        }
        state.forget_if_idle(&self.1);
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        let mut state = lock(&self.0.0);
        if let Some(share) = state.shares.get_mut(&self.1) {
            share.in_flight -= 1;
        }
        state.forget_if_idle(&self.1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_that_have_no_place_yet_leave_room_for_another_identity() {
        let subject = |name: &str| Identity::of_subject("issuer", name.into(), Default::default());
        let (shares, mut admitted) = (Shares::new(4), Vec::new());
        while let Ok(call) = shares.admit(&subject("greedy"), 100 - admitted.len()) {
            admitted.push(call);
        }
        assert_eq!(admitted.len(), 51);
        assert!(shares.admit(&subject("modest"), 49).is_ok());
        admitted.clear();
        assert!(lock(&shares.0).shares.is_empty());
    }
}
