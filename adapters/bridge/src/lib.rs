//! The half of an adapted component that we write.
//!
//! A bridge exports `witling:tool` to the host and a legacy ABI to the guest,
//! and translates between them. It is built once for each ABI, and the fuser in
//! `witling-adapters` joins that build with a guest. The two agree on names:
//!
//! - An export named `module#name` is what a guest gets when it imports `name`
//!   from `module`. A guest may import nothing else.
//! - The imports from `guest`, `guest-optional` and `glue` are filled in by the
//!   fuser; see [`guest`].
//! - An import from `if-guest-writes` is our own export of that name if the guest
//!   imports `fd_write`, and otherwise does nothing.

#[cfg(any(test, feature = "component"))]
mod protocol;

#[cfg(feature = "component")]
mod assemblyscript;
#[cfg(feature = "component")]
mod component;
#[cfg(feature = "embabel")]
mod embabel;
#[cfg(feature = "component")]
mod guest;
#[cfg(feature = "component")]
mod preview1;

#[cfg(feature = "subako")]
mod subako_http;

// Each ABI's module has the same shape: `call`, `tools` and `Stdio`.
#[cfg(feature = "cli")]
#[path = "cli.rs"]
mod abi;
#[cfg(feature = "command")]
#[path = "command.rs"]
mod abi;
#[cfg(feature = "reactor")]
#[path = "reactor.rs"]
mod abi;
#[cfg(feature = "subako")]
#[path = "subako.rs"]
mod abi;

// Unlike the allocator in std, this one starts in the memory that is already
// there, which saves every call a `memory.grow`.
#[cfg(feature = "component")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;
