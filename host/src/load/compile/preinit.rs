//! Runs a module's start-up once, and compiles the module as it is afterwards.
//!
//! Wizer first instruments the component, so that its memories and globals can be read. The host
//! runs the start-up in that component, and wizer makes a new one from the state that it left. If
//! that fails, the instrumented component serves calls as well as the original would, so a
//! refusal costs no second compile. That does not hold for a command, whose
//! instrumented form pauses. The adapters' `fuse::pause` explains that.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use wasmtime::component::Component;
use wasmtime_wizer::Wizer;
use witling_adapters::{Abi, Adapter, Mode, STARTUP};

use super::{Built, Module, build_plain, deserialize};
use crate::load::worker::{Failure, Job, Task};
use crate::run::{Instance, NoSnapshot, Program, Runtime};
use crate::types::Limits;
use crate::util::unblock;

/// How much CPU time a start-up may take for a snapshot that nobody asked for.
const UNASKED_CPU_TIME: Duration = Duration::from_secs(1);

pub(super) fn applies_to(module: &Module) -> bool {
    match module.abi {
        Abi::Reactor => module.has_startup && module.preinit != Some(false),
        Abi::Command | Abi::CommandVerb | Abi::Subako => module.preinit == Some(true),
        _ => false,
    }
}

/// Until the snapshot is taken, wizer's own interface is exported too.
pub(crate) fn is_snapshot(component: &Component) -> bool {
    let exports = |name| component.get_export_index(None, name).is_some();
    exports(STARTUP) && !exports("wasmtime:wizer/access")
}

pub(super) async fn build(
    runtime: &Arc<Runtime>,
    module: &Module,
    mut task: Task<'_>,
) -> Result<Built, Failure> {
    let (NoSnapshot { why, is_transient }, instrumented) = match attempt(runtime, module, &mut task)
        .await
    {
        Ok(Attempt::Snapshot(code)) => return Ok(code.into()),
        Ok(Attempt::Refused(refusal, instrumented)) => (refusal, instrumented),
        // Not every valid module can be instrumented. And a command that pauses is larger than the original,
        // which may still be within the caps.
        Err(failure) if module.abi != Abi::Reactor || matches!(failure, Failure::Invalid(_)) => {
            (failure.into(), None)
        }
        Err(failure) => return Err(failure),
    };
    tracing::debug!(is_transient, "took no snapshot: {why:.300}");
    let warning =
        (module.preinit == Some(true)).then(|| format!("is not pre-initialised: {why:.300}"));
    Ok(Built {
        code: match instrumented.filter(|_| module.abi == Abi::Reactor) {
            Some(code) => code,
            None => build_plain(module, &mut task).await?,
        },
        warnings: Vec::from_iter(warning),
        is_provisional: is_transient,
    })
}

enum Attempt {
    Snapshot(Vec<u8>),
    /// This has the instrumented component's code, if that was compiled.
    Refused(NoSnapshot, Option<Vec<u8>>),
}

async fn attempt(
    runtime: &Arc<Runtime>,
    module: &Module,
    task: &mut Task<'_>,
) -> Result<Attempt, Failure> {
    let adapter = module.adapter(Mode::Hosted { snapshot: true });
    let component = task.run(Job::Adapt(adapter.clone()), module.wasm.clone());
    let component = Bytes::from(component.await?);
    let original = component.clone();
    let instrument = move || {
        Wizer::new()
            .instrument_component(&original)
            .map(|(_, wasm)| wasm)
    };
    let instrumented = match unblock(instrument).await {
        Ok(instrumented) => instrumented,
        Err(error) => return Ok(Attempt::Refused(Failure::from(error).into(), None)),
    };
    let code = task.run(Job::Compile(None), instrumented.into()).await?;

    // The start-up's thread asks for the component that is to get its state. For a command that is a
    // second fusing, whose cost the guest chooses, so it belongs in a worker.
    let is_command = module.abi != Abi::Reactor;
    let (ask, asked) = oneshot::channel();
    let (answer, answered) = oneshot::channel::<Result<Bytes, Failure>>();
    let make = async move |frames| {
        _ = ask.send(frames);
        Ok(answered.await??)
    };
    let fuse = async {
        let Ok(frames) = asked.await else { return };
        _ = answer.send(if is_command {
            let job = Job::Adapt(adapter.resuming(frames));
            task.run(job, module.wasm.clone()).await.map(Bytes::from)
        } else {
            Ok(component)
        });
    };
    let (runtime, is_asked) = (runtime.clone(), module.preinit == Some(true));
    let take = unblock(move || (take_snapshot(&runtime, make, &code, is_asked), code));
    let ((snapshot, code), ()) = tokio::join!(take, fuse);

    // Adapting a component plugs `fetch` into it.
    let finish = Job::Compile(is_command.then(Adapter::new));
    Ok(match snapshot? {
        Ok(snapshot) => match task.run(finish, snapshot.into()).await {
            Ok(code) => Attempt::Snapshot(code),
            Err(failure) => Attempt::Refused(failure.into(), Some(code)),
        },
        Err(refusal) => Attempt::Refused(refusal, Some(code)),
    })
}

impl From<Failure> for NoSnapshot {
    fn from(failure: Failure) -> Self {
        NoSnapshot {
            why: failure.to_string(),
            is_transient: !matches!(
                failure,
                Failure::Adapt(_) | Failure::Invalid(_) | Failure::Memory(_)
            ),
        }
    }
}

/// Runs the start-up in `code`, which is instrumented and compiled.
///
/// This blocks, because wizer scans the guest's memories without yielding.
fn take_snapshot(
    runtime: &Runtime,
    make: impl AsyncFnOnce(Vec<u64>) -> wasmtime::Result<Bytes>,
    code: &[u8],
    is_asked: bool,
) -> Result<Result<Vec<u8>, NoSnapshot>, Failure> {
    let instrumented = deserialize(runtime, code)?;
    // A start-up that uses no import cannot have seen the clock or a random seed, so freezing it
    // changes nothing. Any other start-up is frozen only if the operator asked for that.
    let mut limits = Limits::for_loading();
    let (program, cpu_time) = if is_asked {
        // A command pauses before it makes a request.
        let unused = |_: wasmtime::StoreContextMut<'_, _>, _, _: &[_], _: &mut [_]| {
            wasmtime::bail!("a start-up makes no request")
        };
        let program = Program::helper(runtime, &instrumented, |linker| {
            linker
                .instance("witling:tool/fetch@0.1.0")?
                .func_new("fetch", unused)
        })?;
        (program, limits.timeout)
    } else {
        // With no imports the guest cannot wait, so its CPU time is all that needs a limit.
        limits.timeout = Limits::MAX_TIMEOUT;
        (Program::sealed(&instrumented)?, UNASKED_CPU_TIME)
    };
    tracing::debug!("running the start-up");
    Ok(Handle::current().block_on(async {
        Instance::for_loading(runtime, &program, limits)
            .await
            .snapshot(make, cpu_time)
            .await
    }))
}
