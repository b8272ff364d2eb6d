//! The drafts of WASI that components written for other hosts tend to import.

use wasmtime::StoreContextMut;
use wasmtime::component::{ComponentType, Lift, Linker, Lower};

use super::State;
use crate::Level;

const CONFIG: [&str; 3] = [
    "wasi:config/runtime@0.2.0-draft",
    "wasi:config/store@0.2.0-draft",
    "wasi:config/store@0.2.0-rc.1",
];
const LOGGING: [&str; 2] = ["wasi:logging/logging", "wasi:logging/logging@0.1.0-draft"];

#[derive(ComponentType, Lower)]
#[component(variant)]
#[expect(dead_code, reason = "a grant's values cannot fail to be read")]
enum ConfigError {
    #[component(name = "upstream")]
    Upstream(String),
    #[component(name = "io")]
    Io(String),
}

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

type Store<'a> = StoreContextMut<'a, State>;

pub(super) fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    // The configuration is the environment, so that there is one thing to grant.
    for name in CONFIG {
        let mut config = linker.instance(name)?;
        config.func_wrap("get", |store: Store<'_>, (key,): (String,)| {
            let value = store.data().scope.grant.variables().get(&key).cloned();
            Ok((Ok::<_, ConfigError>(value),))
        })?;
        config.func_wrap("get-all", |store: Store<'_>, (): ()| {
            let values = Vec::from_iter(store.data().scope.grant.variables().clone());
            Ok((Ok::<_, ConfigError>(values),))
        })?;
    }
    for name in LOGGING {
        linker.instance(name)?.func_wrap("log", log)?;
    }
    Ok(())
}

fn log(
    store: Store<'_>,
    (severity, context, message): (Severity, String, String),
) -> wasmtime::Result<()> {
    let level = match severity {
        Severity::Trace | Severity::Debug => Level::Debug,
        Severity::Info => Level::Info,
        Severity::Warn => Level::Warn,
        Severity::Error | Severity::Critical => Level::Error,
    };
    let message = if context.is_empty() { message } else { format!("{context}: {message}") };
    store.data().scope.logs.push(level, message);
    Ok(())
}
