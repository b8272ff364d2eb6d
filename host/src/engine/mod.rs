//! Wasmtime, set up to make a fresh instance cheap.

mod cache;
mod queue;
mod ticker;

use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

use crate::limits;
pub(crate) use cache::Cache;
pub(crate) use queue::{Queue, Weight};
pub(crate) use ticker::Ticker;

/// Starts an engine whose pool holds `units` of [`Weight`], or one with no pool
/// if the address space has no room for that.
pub(crate) fn start(units: u32) -> wasmtime::Result<Engine> {
    Engine::new(common().allocation_strategy(pool(units))).or_else(|_| Engine::new(&unpooled()))
}

fn common() -> Config {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .memory_init_cow(true)
        .max_wasm_stack(limits::STACK)
        // Our imports run on what the guest leaves of this.
        .async_stack_size(limits::STACK + (3 << 19))
        // A backtrace has only names, and these two would slow every load.
        .generate_address_map(false)
        .native_unwind_info(false)
        // Leaving by `proc_exit` allocates an exception, and is quicker if that
        // need not first collect an empty heap.
        .gc_heap_initial_size(64 << 10);
    config
}

fn pool(units: u32) -> PoolingAllocationConfig {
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
        // `Weight` limits these, in the same words with or without a pool.
        .max_memories_per_module(slots)
        .max_tables_per_module(slots)
        .table_elements(limits::TABLE_ELEMENTS)
        .max_core_instance_size(instance_size)
        .max_component_instance_size(instance_size)
        // Clearing the pages that a call touched is much cheaper than giving them
        // back and faulting them in again.
        .linear_memory_keep_resident(4 << 20)
        .table_keep_resident(64 << 10)
        .pagemap_scan(Enabled::Auto);
    pool
}

/// Checks bounds in code, so that a memory needs no 4 GiB of guard pages. It
/// starts small, and moves at most once.
fn unpooled() -> Config {
    let (reservation, guard, growth) = (32 << 20, 64 << 10, limits::MEMORY as u64);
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
