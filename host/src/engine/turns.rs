//! Shares the CPU between users.
//!
//! Tokio runs its tasks in order, so a user with a hundred busy guests would get a hundred times the
//! CPU of another, whose call would wait behind all of them. Here a guest needs a turn each time that
//! it is polled. There is one turn for each core, and users get them in rotation. The guests that have
//! none wait here, and not in Tokio's queue.
//!
//! A turn lasts until the poll returns, or until the next tick. So a guest that blocks its thread, as it
//! does on a disk that has stalled, keeps nobody else waiting.

use std::cell::Cell;
use std::collections::{HashMap, VecDeque};
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use tokio::sync::oneshot;

use crate::util::lock;

/// Offers are written off when no guest has begun one for this many ticks, since their threads must have stalled.
const PATIENCE: u64 = 16;

type UserId = Arc<str>;
type Offer = Arc<()>;

thread_local! {
    /// A nested call is polled by its caller, in the caller's turn.
    static HAS_TURN: Cell<bool> = const { Cell::new(false) };
}

pub(crate) struct Turns {
    cores: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    tick: u64,
    free: usize,
    /// Each guest that has been offered a turn, and is still in Tokio's queue, has a clone of this.
    offers: Offer,
    /// The tick in which an offered turn last began.
    last_begun: u64,
    waiting: HashMap<UserId, VecDeque<oneshot::Sender<Offer>>>,
    /// The keys of `waiting`, with the next one first.
    rotation: VecDeque<UserId>,
}

struct Turn<'a> {
    turns: &'a Turns,
    user: &'a UserId,
    tick: u64,
}

impl Turns {
    pub(crate) fn new(cores: usize) -> Self {
        Turns {
            cores,
            state: Mutex::new(State {
                free: cores,
                ..State::default()
            }),
        }
    }

    /// Ends every turn that has begun, and offers new ones.
    pub(super) fn tick(&self) {
        let mut state = lock(&self.state);
        state.tick += 1;
        if state.tick - state.last_begun > PATIENCE {
            state.offers = Offer::default();
            state.last_begun = state.tick;
        }
        state.free = self
            .cores
            .saturating_sub(Arc::strong_count(&state.offers) - 1);
        state.offer_in_rotation();
    }

    /// Polls `work` only in turns of `user`. Work with no user needs none.
    pub(crate) fn meter<F: Future>(
        &self,
        user: Option<&UserId>,
        mut work: Pin<&mut F>,
    ) -> impl Future<Output = F::Output> {
        let mut offer = None;
        poll_fn(move |cx| {
            let turn = match user {
                Some(user) if !HAS_TURN.get() => Some(ready!(self.poll_turn(user, &mut offer, cx))),
                _ => None,
            };
            let polled = work.as_mut().poll(cx);
            if let Some(turn) = turn.filter(|_| polled.is_pending()) {
                offer = turn.ask_again(cx);
            }
            polled
        })
    }

    fn poll_turn<'a>(
        &'a self,
        user: &'a UserId,
        offer: &mut Option<oneshot::Receiver<Offer>>,
        cx: &mut Context<'_>,
    ) -> Poll<Turn<'a>> {
        let tick = loop {
            if let Some(awaited) = offer {
                lock(&self.state).offer_in_rotation();
                _ = ready!(Pin::new(awaited).poll(cx));
                *offer = None;
                let mut state = lock(&self.state);
                state.last_begun = state.tick;
                break state.tick;
            }
            let mut state = lock(&self.state);
            if state.free > 0 {
                state.free -= 1;
                break state.tick;
            }
            *offer = Some(state.enqueue(user));
        };
        HAS_TURN.set(true);
        Poll::Ready(Turn {
            turns: self,
            user,
            tick,
        })
    }
}

impl State {
    fn enqueue(&mut self, user: &UserId) -> oneshot::Receiver<Offer> {
        let (offer, awaited) = oneshot::channel();
        let queue = self.waiting.entry(user.clone()).or_insert_with(|| {
            self.rotation.push_back(user.clone());
            VecDeque::new()
        });
        queue.push_back(offer);
        awaited
    }

    /// Offers a free turn to the first guest of `user` that is still waiting.
    fn offer_to(&mut self, user: &UserId) {
        while let Some(offer) = self.waiting.get_mut(user).and_then(VecDeque::pop_front) {
            if offer.send(self.offers.clone()).is_ok() {
                self.free -= 1;
                return;
            }
        }
    }

    fn offer_in_rotation(&mut self) {
        while self.free > 0
            && let Some(user) = self.rotation.pop_front()
        {
            self.offer_to(&user);
            if self.waiting[&user].is_empty() {
                self.waiting.remove(&user);
            } else {
                self.rotation.push_back(user);
            }
        }
    }
}

impl Turn<'_> {
    /// A guest that has used up its tick joins the rotation at once. If it asked only when Tokio next polled
    /// it, each thread would ask once a tick, none would be refused, and all would wait in Tokio's queue.
    fn ask_again(&self, cx: &mut Context<'_>) -> Option<oneshot::Receiver<Offer>> {
        let mut state = lock(&self.turns.state);
        let mut awaited = (state.tick != self.tick).then(|| state.enqueue(self.user))?;
        // The offer must wake the guest, even if that is now waiting for something else.
        _ = Pin::new(&mut awaited).poll(cx);
        Some(awaited)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        HAS_TURN.set(false);
        let mut state = lock(&self.turns.state);
        if state.tick == self.tick {
            // The rest of the tick is still this user's, or brief calls would get less than their share.
            state.free += 1;
            state.offer_to(self.user);
            state.offer_in_rotation();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::Waker;

    use super::*;

    #[test]
    fn a_busy_guest_waits_here_even_if_it_was_never_refused() {
        let (turns, user) = (Turns::new(1), UserId::from("many"));
        let spin = pin!(poll_fn(|_| {
            turns.tick();
            Poll::<()>::Pending
        }));
        let mut guest = pin!(turns.meter(Some(&user), spin));
        _ = guest.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        assert_eq!(lock(&turns.state).waiting[&user].len(), 1);
    }

    #[test]
    fn offers_do_not_pile_up_while_guests_take_them() {
        let (turns, user) = (Turns::new(1), UserId::from("many"));
        let mut waiting =
            VecDeque::from_iter((0..500).map(|_| Some(lock(&turns.state).enqueue(&user))));
        for _ in 0..200 {
            // The ticks come faster than a busy runtime can begin the turns.
            turns.tick();
            turns.tick();
            let mut next = waiting.pop_front().unwrap();
            assert!(
                turns
                    .poll_turn(&user, &mut next, &mut Context::from_waker(Waker::noop()))
                    .is_ready()
            );
        }
        let offered = waiting.iter().flatten().filter(|offer| !offer.is_empty());
        assert_eq!(offered.count(), 1);
    }

    #[test]
    fn a_user_with_one_guest_gets_as_many_turns_as_one_with_many() {
        let (turns, polled) = (Turns::new(1), Mutex::new(Vec::new()));
        let guest = async |name: &'static str| {
            // Each poll lasts for the rest of its tick.
            let spin = pin!(poll_fn(|_| {
                lock(&polled).push(name);
                lock(&turns.state).tick += 1;
                Poll::<()>::Pending
            }));
            turns.meter(Some(&name.into()), spin).await;
        };
        let mut guests = Vec::from_iter(
            ["many"; 50]
                .into_iter()
                .chain(["one"])
                .map(|name| Box::pin(guest(name))),
        );
        for _ in 0..100 {
            for _ in 0..2 {
                for guest in &mut guests {
                    _ = guest.as_mut().poll(&mut Context::from_waker(Waker::noop()));
                }
            }
            turns.tick();
        }
        let count = |name| lock(&polled).iter().filter(|it| **it == name).count();
        assert!(count("one") >= 45 && count("many") <= 55, "{polled:?}");
    }
}
