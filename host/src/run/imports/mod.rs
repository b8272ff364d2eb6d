//! What a guest can import.
//!
//! Each module here serves one group of interfaces. It is given only the state that it needs,
//! and cannot see the rest of the store. Wasmtime implements most of WASI, so `wasi` and `http`
//! only configure that implementation. The others have an `add_to_linker`.

pub(super) mod calls;
pub(super) mod config;
pub(super) mod ending;
pub(super) mod files;
pub(super) mod gateway;
pub(super) mod http;
pub(super) mod log;
pub(super) mod poll;
pub(super) mod scripts;
pub(super) mod wasi;
