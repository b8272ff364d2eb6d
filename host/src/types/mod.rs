//! The values that every other layer passes around.
//!
//! Nothing here does I/O, or knows how a call is run. Most of these types are public, and
//! `serialize` gives them the JSON form that the command and the server print.

mod error;
mod event;
mod image;
mod json;
mod limits;
mod names;
pub(crate) mod pattern;
mod report;
mod reservation;
mod serialize;
mod tool;
mod total;
mod volume;

pub(crate) use error::Cause;
pub use error::Error;
pub use event::Event;
pub use image::Image;
pub use json::Json;
pub use limits::Limits;
pub(crate) use limits::Refusal;
pub use names::ToolTarget;
pub(crate) use names::spelling;
pub use report::{Answer, Content, Crash, CrashKind, Level, Log, Outcome, Report};
pub use reservation::Reservation;
pub use tool::{Schedule, Tool};
pub(crate) use total::Total;
pub use volume::{SessionUsage, VolumeEntry};
