//! The drafts of `wasi:config`, which components written for other hosts tend to import.

use wasmtime::StoreContextMut;
use wasmtime::component::{ComponentType, Linker, Lower};

use crate::policy::Grant;

const DRAFTS: [&str; 3] = [
    "wasi:config/runtime@0.2.0-draft",
    "wasi:config/store@0.2.0-draft",
    "wasi:config/store@0.2.0-rc.1",
];

#[derive(ComponentType, Lower)]
#[component(variant)]
#[expect(dead_code, reason = "a grant's values cannot fail to be read")]
enum ConfigError {
    #[component(name = "upstream")]
    Upstream(String),
    #[component(name = "io")]
    Io(String),
}

/// The configuration is the environment, so that there is one thing to grant.
pub(crate) fn add_to_linker<T: 'static>(
    linker: &mut Linker<T>,
    grant: fn(&T) -> &Grant,
) -> wasmtime::Result<()> {
    for name in DRAFTS {
        let mut config = linker.instance(name)?;
        config.func_wrap(
            "get",
            move |store: StoreContextMut<'_, T>, (key,): (String,)| {
                let value = grant(store.data()).variables().get(&key).cloned();
                Ok((Ok::<_, ConfigError>(value),))
            },
        )?;
        config.func_wrap("get-all", move |store: StoreContextMut<'_, T>, (): ()| {
            let values = Vec::from_iter(grant(store.data()).variables().clone());
            Ok((Ok::<_, ConfigError>(values),))
        })?;
    }
    Ok(())
}
