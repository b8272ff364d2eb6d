//! Gives a guest an error for headers that pass Wasmtime's limits, where Wasmtime would trap.

use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::p2::HeaderResult;
use wasmtime_wasi_http::p2::bindings::http::types::{HeaderError, HostFields};
use wasmtime_wasi_http::{FieldMap, FieldMapError, WasiHttpView};

/// This must be the version under which Wasmtime defines it.
const TYPES: &str = "wasi:http/types@0.2.12";

type Fields = Resource<FieldMap>;
type Value = Vec<u8>;

/// Replaces three functions of Wasmtime's `wasi:http`, which must be in `linker` already.
pub(crate) fn add_to_linker<T: WasiHttpView + 'static>(
    linker: &mut Linker<T>,
) -> wasmtime::Result<()> {
    let from_list = |mut store: StoreContextMut<'_, T>, (entries,): (Vec<(String, Value)>,)| {
        without_trap(store.data_mut().http().from_list(entries))
    };
    let append = |mut store: StoreContextMut<'_, T>,
                  (fields, name, value): (Fields, String, Value)| {
        without_trap(store.data_mut().http().append(fields, name, value))
    };
    let set = |mut store: StoreContextMut<'_, T>,
               (fields, name, values): (Fields, String, Vec<Value>)| {
        without_trap(store.data_mut().http().set(fields, name, values))
    };
    let mut types = linker.allow_shadowing(true).instance(TYPES)?;
    types.func_wrap("[static]fields.from-list", from_list)?;
    types.func_wrap("[method]fields.append", append)?;
    types.func_wrap("[method]fields.set", set)?;
    linker.allow_shadowing(false);
    Ok(())
}

fn without_trap<T>(result: HeaderResult<T>) -> wasmtime::Result<(Result<T, HeaderError>,)> {
    let error = match result.map_err(|error| error.downcast()) {
        Ok(value) => return Ok((Ok(value),)),
        Err(Ok(error)) => error,
        // WASI 0.2 has no error for a size.
        Err(Err(trap)) if trap.is::<FieldMapError>() => HeaderError::Forbidden,
        Err(Err(trap)) => return Err(trap),
    };
    Ok((Err(error),))
}
