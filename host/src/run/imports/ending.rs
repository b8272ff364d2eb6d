//! `witling:bridge/ending`, through which a bridge ends a call whose module has exited.
//!
//! The import fails on purpose, and its error carries the outcome out through the guest's frames. The
//! bridge could unwind those itself, but only with an exception. The pool has no affinity for the heap
//! that exceptions need, so each call would then evict the warm memory of some other package.
//!
//! Any component may import this, and gains nothing by it, since its outcome is checked as a returned one is.
//! The bridge works on top of the guest's frames, so a guest that exits with its stack nearly full can overflow it.

use wasmtime::component::{ComponentType, Lift, Linker};
use wasmtime::{Error, Result};

use crate::run::bindings::wit;
use crate::run::crash::Stop;
use crate::types::{Crash, CrashKind};

/// What the running export would have returned.
#[derive(Debug, thiserror::Error, ComponentType, Lift)]
#[component(variant)]
#[error("the guest ended with an outcome that does not fit its request")]
pub(crate) enum Ending {
    #[component(name = "answer")]
    Answer(wit::Answer),
    #[component(name = "tools")]
    Tools(Vec<wit::Tool>),
    #[component(name = "failure")]
    Failure(wit::Failure),
}

impl Ending {
    /// The reply to a call that ended in `error`, if the guest gave one.
    pub(crate) fn of_call(error: Error) -> Result<Result<wit::Answer, wit::Failure>> {
        match error.downcast()? {
            Ending::Answer(answer) => Ok(Ok(answer)),
            Ending::Failure(failure) => Ok(Err(failure)),
            misfit => Err(misfit.into_crash()),
        }
    }

    /// The same for a request to list its tools.
    pub(crate) fn of_listing(error: Error) -> Result<Result<Vec<wit::Tool>, wit::Failure>> {
        match error.downcast()? {
            Ending::Tools(tools) => Ok(Ok(tools)),
            Ending::Failure(failure) => Ok(Err(failure)),
            misfit => Err(misfit.into_crash()),
        }
    }

    fn into_crash(self) -> Error {
        Stop(Crash::new(CrashKind::Protocol, self.to_string())).into()
    }
}

pub(crate) fn add_to_linker<T: 'static>(linker: &mut Linker<T>) -> Result<()> {
    let mut ending = linker.instance(witling_adapters::ENDING)?;
    ending.func_wrap("end", |_, (ending,): (Ending,)| -> Result<()> {
        Err(ending.into())
    })
}
