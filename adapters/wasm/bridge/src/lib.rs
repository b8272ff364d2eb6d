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
//!   imports `fd_write`, and otherwise does nothing. One from `if-hosted` is the same, if the caller is
//!   witling's own host.
//!
//! Each module uses only those that come before it here:
//!
//! | Module | Job |
//! |---|---|
//! | `host` | The bindings to the host's interfaces |
//! | `guest` | The guest's memory and entry points, and the payload limit |
//! | `embabel` | The gateway, for the two ABIs that have one |
//! | `stdio` | What this ABI makes of stdin and stdout |
//! | `preview1` | WASI preview 1, on WASI 0.2 |
//! | `pausing` | Runs a command's start-up for a snapshot. `preview1` asks it whether that is going on |
//! | `reset` | Clears what an earlier run of the guest left |
//! | `abi` | One call, as this ABI makes it |
//! | `export` | The functions that the host calls |

mod abi;
#[cfg(feature = "embabel")]
mod embabel;
mod export;
mod guest;
mod host;
#[cfg(feature = "pausing")]
mod pausing;
mod preview1;
mod reset;
mod stdio;

// Unlike the allocator in std, this one starts in the memory that is already
// there, which saves every call a `memory.grow`.
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;
