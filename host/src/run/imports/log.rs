//! `witling:tool/log`, and the drafts of `wasi:logging` that other hosts' components import.

use wasmtime::StoreContextMut;
use wasmtime::component::{ComponentType, Lift, Linker};

use crate::context::CallContext;
use crate::run::bindings::log;
use crate::types::{Level, Limits};

const LOG: &str = "witling:tool/log@0.1.0";
/// As much of a text as the log could keep.
const MAX_CHARS: usize = Limits::LOGS.bytes() - 1;
const DRAFTS: [&str; 2] = ["wasi:logging/logging", "wasi:logging/logging@0.1.0-draft"];

#[derive(Clone, Copy, ComponentType, Lift)]
#[component(enum)]
#[repr(u8)]
#[expect(dead_code, reason = "only a guest makes these")]
enum Severity {
    #[component(name = "trace")]
    Trace,
    #[component(name = "debug")]
    Debug,
    #[component(name = "info")]
    Info,
    #[component(name = "warn")]
    Warn,
    #[component(name = "error")]
    Error,
    #[component(name = "critical")]
    Critical,
}

pub(crate) fn add_to_linker<T: 'static>(
    linker: &mut Linker<T>,
    context: fn(&T) -> &CallContext,
) -> wasmtime::Result<()> {
    let log = move |store: StoreContextMut<'_, T>, (level, message): (log::Level, String)| {
        let level = match level {
            log::Level::Debug => Level::Debug,
            log::Level::Info => Level::Info,
            log::Level::Warn => Level::Warn,
            log::Level::Error => Level::Error,
        };
        context(store.data()).guest_log(level, message);
        Ok(())
    };
    linker.instance(LOG)?.func_wrap("log", log)?;

    let draft = move |store: StoreContextMut<'_, T>, params: (Severity, String, String)| {
        let (severity, topic, message) = params;
        let level = match severity {
            Severity::Trace | Severity::Debug => Level::Debug,
            Severity::Info => Level::Info,
            Severity::Warn => Level::Warn,
            Severity::Error | Severity::Critical => Level::Error,
        };
        let message = if topic.is_empty() {
            message
        } else {
            format!("{topic:.MAX_CHARS$}: {message:.MAX_CHARS$}")
        };
        context(store.data()).guest_log(level, message);
        Ok(())
    };
    for name in DRAFTS {
        linker.instance(name)?.func_wrap("log", draft)?;
    }
    Ok(())
}
