//! The services that all calls share.

use std::sync::Arc;

use wasmtime::Engine;
use wasmtime::component::Linker;

use super::images::Decoder;
use super::state::{self, State};
use crate::engine::{self, Queue, Ticker, Turns};
use crate::net::Clients;
use crate::storage::Storage;
use crate::types::Total;

/// Everything that a call needs besides its program. Each host has one.
pub(crate) struct Runtime {
    pub(super) linker: Linker<State>,
    pub(super) ticker: Ticker,
    pub(super) turns: Arc<Turns>,
    pub(crate) queue: Queue,
    pub(crate) storage: Arc<Storage>,
    pub(crate) clients: Arc<Clients>,
    pub(crate) images: Decoder,
    /// The bytes that all running calls hold.
    pub(crate) memory: Arc<Total>,
}

impl Runtime {
    /// Starts an engine that runs up to `concurrency` calls at once.
    pub(crate) fn start(
        concurrency: u32,
        expected_memory: Option<u64>,
        storage: Storage,
        clients: Clients,
        memory: Arc<Total>,
    ) -> wasmtime::Result<Self> {
        let queue = Queue::new(concurrency);
        let engine = engine::start(queue.capacity(), expected_memory)?;
        let turns = Arc::new(Turns::new(
            std::thread::available_parallelism().map_or(1, usize::from),
        ));
        Ok(Runtime {
            linker: state::linker(&engine)?,
            ticker: Ticker::start(&engine, turns.clone())?,
            turns,
            queue,
            storage: Arc::new(storage),
            clients: Arc::new(clients),
            images: Decoder::new(),
            memory,
        })
    }

    pub(crate) fn engine(&self) -> &Engine {
        self.linker.engine()
    }
}
