//! `witling:code/scripts`, through which the built-in package `code` runs a script.
//!
//! A script is a call that is nested in the one to `code`, and has that call's grant. What it prints
//! goes to a transcript and not to the log, where the logs of the tools that it calls still go.

use std::sync::Arc;

use wasmtime::component::{ComponentType, Linker, Lower};
use wasmtime::error::Context;
use wasmtime::{Result, StoreContextMut};

use super::gateway::GatewayImport;
use crate::context::{CallContext, Transcript};
use crate::policy::Mount;
use crate::run::{Program, Runtime, values};
use crate::storage::Area;
use crate::types::Reservation;

const INTERFACE: &str = "witling:code/scripts";

/// What runs the scripts of each language.
pub(crate) struct Runners {
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) typescript: Runner,
    pub(crate) python: Option<Runner>,
}

pub(crate) struct Runner {
    pub(crate) program: Program,
    /// The names of the operator's libraries.
    pub(crate) libraries: Vec<String>,
}

/// One guest's use of the runners. Only that of `code` has any.
pub(crate) struct Scripts {
    runners: Arc<Runners>,
    context: Arc<CallContext>,
    /// These count the last script's results, while the guest takes them.
    held: Option<(Arc<Transcript>, Reservation)>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct Surroundings {
    #[component(name = "timeout-secs")]
    timeout_secs: f64,
    memory: u64,
    payload: u64,
    writable: Vec<String>,
    readable: Vec<String>,
    hosts: Vec<String>,
    tools: Vec<String>,
    npm: Vec<String>,
    python: Option<Vec<String>>,
}

impl Scripts {
    pub(crate) fn new(runners: Arc<Runners>, context: Arc<CallContext>) -> Box<Self> {
        Box::new(Scripts {
            runners,
            context,
            held: None,
        })
    }

    fn look(&self) -> Surroundings {
        let grant = &self.context.grant;
        let limits = grant.limits();
        let areas = [Area::Tmp, Area::Data]
            .into_iter()
            .filter(|area| area.is_granted(grant));
        let mounts = grant
            .mounts()
            .iter()
            .filter(|(_, source)| matches!(source, Mount::Folder(_)));
        let skills = grant.skills().keys().map(|name| format!("/skills/{name}"));
        Surroundings {
            timeout_secs: limits.timeout.as_secs_f64(),
            memory: limits.memory.bytes() as u64,
            payload: limits.payload.bytes() as u64,
            writable: areas.map(|area| area.mount().into()).collect(),
            readable: skills.chain(mounts.map(|(path, _)| path.clone())).collect(),
            hosts: grant
                .network()
                .hosts
                .iter()
                .map(ToString::to_string)
                .collect(),
            tools: grant.tool_patterns().into(),
            npm: self.runners.typescript.libraries.clone(),
            python: self
                .runners
                .python
                .as_ref()
                .map(|runner| runner.libraries.clone()),
        }
    }
}

pub(crate) fn add_to_linker<T: Send + 'static>(
    linker: &mut Linker<T>,
    view: fn(&mut T) -> (Option<&mut Scripts>, &mut GatewayImport),
) -> Result<()> {
    const ONLY_CODE: &str = "only the built-in package `code` can run scripts";
    let mut interface = linker.instance(INTERFACE)?;
    interface.func_wrap("look", move |mut store: StoreContextMut<'_, T>, (): ()| {
        Ok((view(store.data_mut()).0.context(ONLY_CODE)?.look(),))
    })?;
    interface.func_wrap_async(
        "run",
        move |mut store: StoreContextMut<'_, T>, (is_python, args): (bool, String)| {
            Box::new(async move {
                let (scripts, gateway) = view(store.data_mut());
                let Scripts {
                    runners,
                    context,
                    held,
                } = scripts.context(ONLY_CODE)?;
                let runner = if is_python {
                    runners.python.as_ref()
                } else {
                    Some(&runners.typescript)
                };
                let program = &runner.context("Python is not set up")?.program;
                let transcript = Arc::new(Transcript::new(Reservation::new(&context.host_memory)));
                let report = runners
                    .runtime
                    .run_script(program, args, context, transcript.clone())
                    .await;
                gateway.count_as_own(report.gateway_calls);
                let reply = values::reply(report.outcome);
                let kept = transcript.take();
                *held = Some((transcript, context.reserve(values::size(&reply))?));
                Ok(((reply, kept),))
            })
        },
    )
}
