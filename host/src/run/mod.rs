//! Runs calls.
//!
//! A call needs two things. The [`Runtime`] has the services that all calls share, and a
//! [`Program`] is one package's linked code. Nothing here knows how a program was loaded.
//!
//! `driver` takes a call from its options to its report. It waits for room in the pool and makes
//! an [`Instance`], whose store holds the state of each of the guest's `imports`. `values` checks
//! what crosses between guest and host, `memory` limits growth, and `crash` explains a trap.
//! `copies` bounds what a guest can make the host copy, `arguments` frees a request early, and
//! `isolation` keeps a call whose files stall from holding up others.
//!
//! Five modules serve only some programs. `heap` has an interpreter's snapshot, `contract` checks
//! a realm's calls against its schemas, `reflect` calls the functions of a component that knows
//! nothing of witling, `command` runs a command of WASI 0.2, and `images` prepares the pictures
//! in an answer.

mod arguments;
mod bindings;
pub(crate) mod command;
mod contract;
mod copies;
mod crash;
mod driver;
mod heap;
pub(crate) mod images;
mod imports;
mod instance;
mod isolation;
mod memory;
mod program;
mod reflect;
mod runtime;
mod snapshot;
mod state;
mod values;

pub(crate) use bindings::Reply;
pub(crate) use contract::Contract;
pub(crate) use heap::Heap;
pub(crate) use imports::scripts::{Runner, Runners};
pub(crate) use instance::Instance;
pub(crate) use isolation::Isolation;
pub(crate) use program::{Exports, Program};
pub(crate) use runtime::Runtime;
pub(crate) use snapshot::NoSnapshot;
