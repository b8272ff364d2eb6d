//! Turns a [`Source`] into a package that can be called.
//!
//! ```text
//! Source ─ locate ─► Located ─ read ─► Contents ─ prepare ─► Prepared ─ compile ─► Component
//!                                                                 └──────── link ──────┴─► Loaded
//! ```
//!
//! | Stage | Job | A new file there adds |
//! |---|---|---|
//! | `locate` | Finds the files or bytes that a source stands for | A kind of source |
//! | `read` | Reads them within limits, and finds the name and the payload | A layout of files |
//! | `prepare` | Turns the payload into something that a component can run | A language |
//! | `compile` | Adapts and compiles that component, or finds it in the cache | |
//!
//! [`Loader`] runs the stages in order. Each is async, and dropping a load stops it. The work
//! that hostile input can make arbitrarily costly is a job for a `worker`, which may be a child
//! process.
//!
//! A source may have `required` a digest or a signature, which is checked before anything is compiled.
//!
//! Five modules build on the stages. `push` publishes a package, `code` loads what runs scripts, `listing` asks a loaded package for its tools, `export`
//! makes components for other runtimes, and `watch` notices that a source has changed. A load
//! leaves a `footprint` for that.

mod code;
mod compile;
mod export;
mod footprint;
mod link;
mod listing;
mod loader;
mod locate;
mod prepare;
mod push;
mod read;
mod required;
mod source;
mod watch;
mod worker;

pub use export::{Inspection, TypedComponent};
pub(crate) use link::Loaded;
pub(crate) use loader::Loader;
pub(crate) use prepare::Prepared;
pub use push::Pushed;
pub use source::Source;
pub use watch::SourceWatcher;
pub use worker::run_compiler_if_asked;
pub(crate) use worker::{ChildSettings, is_child};
