//! Wasmtime, set up to make a fresh instance cheap.
//!
//! This file has the engine's settings. Instances come from a pool, which fails when it is
//! full, so the [`Queue`] admits only as many as fit. The [`Ticker`] makes a busy guest yield,
//! and [`Turns`] says whose guest goes next.
//! The [`Cache`] keeps on disk whatever was slow to make, such as machine code.

mod cache;
mod queue;
mod ticker;
mod turns;

use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

use crate::types::Limits;
pub(crate) use cache::{Cache, FINGERPRINT};
pub(crate) use queue::{Queue, Weight};
pub(crate) use ticker::{Ticker, Ticking};
pub(crate) use turns::Turns;

/// The most of a memory that stays resident after its call.
const MAX_KEPT: u64 = 4 << 20;

/// How many idle memories stay mapped, each for the package that last used it. The pool divides them
/// between the cores, and a call that finds none has to fault all of its pages in.
const WARM_SLOTS: u32 = 256;

/// Starts an engine whose pool holds `units` of [`Weight`], or one with no pool
/// if the address space has no room for that. `memory` is what all calls may hold, if that is known.
pub(crate) fn start(units: u32, memory: Option<u64>) -> wasmtime::Result<Engine> {
    // What an idle slot keeps is in no call's count, so a small total makes it keep less.
    let kept = memory.map_or(MAX_KEPT, |memory| (memory / 2048).min(MAX_KEPT)) as usize;
    let mut config = common();
    // A stack that is not cleared keeps every page that a guest has touched.
    config.async_stack_zeroing(kept < Limits::STACK.bytes());
    Engine::new(config.allocation_strategy(pool(units, kept))).or_else(|error| {
        tracing::warn!("there is no room for a pool, so calls will start more slowly: {error:#}");
        Engine::new(&unpooled())
    })
}

/// Starts an engine that reserves nothing, and only compiles code for another one. Machine
/// code differs by whether the engine that runs it has a pool.
pub(crate) fn start_for_compiling(pooled: bool) -> wasmtime::Result<Engine> {
    Engine::new(&if pooled { common() } else { unpooled() })
}

fn common() -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .memory_init_cow(true)
        .max_wasm_stack(Limits::STACK.bytes())
        // Our imports run on what the guest leaves of this.
        .async_stack_size(Limits::STACK.bytes() + (3 << 19))
        // A backtrace has only names, and these two would slow every load.
        .generate_address_map(false)
        .native_unwind_info(false)
        // A module from `witling adapt` exits by an exception, which is quicker if
        // that need not first collect an empty heap.
        .gc_heap_initial_size(64 << 10);
    config
}

fn pool(units: u32, kept: usize) -> PoolingAllocationConfig {
    let slots = units * queue::SLOTS_PER_UNIT;
    // Only a bound on an allocation, which a large module's functions fill.
    let instance_size = 32 << 20;
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(units)
        .total_stacks(units)
        .total_gc_heaps(units)
        .total_memories(slots)
        .total_tables(slots)
        .total_core_instances(u32::MAX)
        .max_unused_warm_slots(WARM_SLOTS)
        // `Weight` limits these, in the same words with or without a pool.
        .max_memories_per_module(slots)
        .max_tables_per_module(slots)
        .table_elements(Limits::TABLE_ELEMENTS)
        .max_core_instance_size(instance_size)
        .max_component_instance_size(instance_size)
        // Clearing the pages that a call touched is much cheaper than giving them
        // back and faulting them in again.
        .linear_memory_keep_resident(kept)
        .table_keep_resident(kept.min(64 << 10))
        .async_stack_keep_resident(32 << 10)
        .pagemap_scan(Enabled::Auto);
    pool
}

/// Checks bounds in code, so that a memory needs no 4 GiB of guard pages. It
/// starts small, and moves only once on its way to the default limit.
fn unpooled() -> Config {
    let reservation = 32 << 20;
    let guard = 64 << 10;
    let growth = Limits::DEFAULT_MEMORY.bytes() as u64;
    let mut config = common();
    config
        .memory_reservation(reservation)
        .memory_guard_size(guard)
        .memory_reservation_for_growth(growth)
        .gc_heap_reservation(reservation)
        .gc_heap_guard_size(guard)
        .gc_heap_reservation_for_growth(growth);
    config
}
