//! Runs a reactor's start-up once, and compiles the reactor as it is afterwards.
//!
//! Wizer first instruments the component, so that its memories and globals can be read. The host
//! runs the start-up in that component, and wizer makes a new one from the state that it left. If
//! that fails, the instrumented component serves calls as well as the original would, so a
//! refusal costs no second compile.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::runtime::Handle;
use wasmtime::component::Component;
use wasmtime_wizer::Wizer;
use witling_adapters::{Abi, Mode, STARTUP};

use super::{Built, Module, build_plain, deserialize};
use crate::load::worker::{Failure, Job, Task};
use crate::run::{Instance, NoSnapshot, Program, Runtime};
use crate::types::Limits;
use crate::util::unblock;

/// How much CPU time a start-up may take for a snapshot that nobody asked for.
const UNASKED_CPU_TIME: Duration = Duration::from_secs(1);

pub(super) fn applies_to(module: &Module) -> bool {
    module.abi == Abi::Reactor && module.has_startup && module.preinit != Some(false)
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
    let is_asked = module.preinit == Some(true);
    let without_snapshot = |code, NoSnapshot { why, is_transient }| {
        tracing::debug!(is_transient, "took no snapshot: {why:.300}");
        let warning = is_asked.then(|| format!("is not pre-initialised: {why:.300}"));
        Built {
            code,
            warnings: Vec::from_iter(warning),
            is_provisional: is_transient,
        }
    };

    let adapter = module.adapter(Mode::Hosted { snapshot: true });
    let component = Bytes::from(task.run(Job::Adapt(adapter), module.wasm.clone()).await?);
    let original = component.clone();
    let instrument = move || {
        Wizer::new()
            .instrument_component(&original)
            .map(|(_, wasm)| wasm)
    };
    let instrumented = match unblock(instrument).await {
        Ok(instrumented) => instrumented,
        Err(error) => {
            let refusal = NoSnapshot {
                why: format!("{error:#}"),
                is_transient: false,
            };
            return Ok(without_snapshot(
                build_plain(module, &mut task).await?,
                refusal,
            ));
        }
    };
    let code = task.run(Job::Compile(None), instrumented.into()).await?;

    let runtime = runtime.clone();
    let (snapshot, code) =
        unblock(move || (take_snapshot(&runtime, &component, &code, is_asked), code)).await;
    let refusal = match snapshot? {
        Ok(snapshot) => match task.run(Job::Compile(None), snapshot.into()).await {
            Ok(code) => return Ok(code.into()),
            Err(failure) => NoSnapshot {
                why: failure.to_string(),
                is_transient: !matches!(failure, Failure::Invalid(_) | Failure::Memory(_)),
            },
        },
        Err(refusal) => refusal,
    };
    Ok(without_snapshot(code, refusal))
}

/// Runs the start-up in `code`, which is `component` instrumented and compiled.
///
/// This blocks, because wizer scans the guest's memories without yielding. Wizer's description of
/// a component borrows its bytes and cannot be kept across a job, so it is made again here.
fn take_snapshot(
    runtime: &Runtime,
    component: &[u8],
    code: &[u8],
    is_asked: bool,
) -> Result<Result<Vec<u8>, NoSnapshot>, Failure> {
    let (context, _) = Wizer::new().instrument_component(component)?;
    let instrumented = deserialize(runtime, code)?;
    // A start-up that uses no import cannot have seen the clock or a random seed, so freezing it
    // changes nothing. Any other start-up is frozen only if the operator asked for that.
    let mut limits = Limits::for_loading();
    let (program, cpu_time) = if is_asked {
        (Program::helper(runtime, &instrumented)?, limits.timeout)
    } else {
        // With no imports the guest cannot wait, so its CPU time is all that needs a limit.
        limits.timeout = Limits::MAX_TIMEOUT;
        (Program::sealed(&instrumented)?, UNASKED_CPU_TIME)
    };
    tracing::debug!("running the start-up");
    Ok(Handle::current().block_on(async {
        Instance::for_loading(runtime, &program, limits)
            .await
            .snapshot(&context, cpu_time)
            .await
    }))
}
