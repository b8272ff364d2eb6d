//! The WIT package `witling:tool`, as Rust.

wasmtime::component::bindgen!({
    world: "tools",
    imports: {
        "witling:tool/dispatch": async | trappable,
        "witling:tool/catalog": async,
    },
});

pub(super) use self::witling::tool::{catalog, dispatch, log, types as wit};

/// The results of an export that can fail.
pub(crate) type Reply<T> = (Result<T, wit::Failure>,);
