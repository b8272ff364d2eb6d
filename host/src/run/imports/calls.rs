//! `witling:io/calls`, through which an interpreter runs gateway calls side by side.
//!
//! Each call is a task, which the guest's table holds and stops when it is dropped. A call that ran
//! only while its caller waited for it could be left holding a lock that the caller, or another
//! session, then needs.

use tracing::Instrument;
use wasmtime::component::{Linker, Resource, ResourceTable};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::p2::{Pollable, subscribe};
use wasmtime_wasi::runtime::{AbortOnDropJoinHandle, spawn};

use super::gateway::{GatewayImport, Replied};
use crate::run::bindings::wit;

enum Call {
    Running(AbortOnDropJoinHandle<Result<Replied>>),
    Ended(Result<Replied>),
}

#[wasmtime_wasi::async_trait]
impl Pollable for Call {
    async fn ready(&mut self) {
        if let Call::Running(task) = self {
            *self = Call::Ended(task.await);
        }
    }
}

pub(crate) fn add_to_linker<T: 'static>(
    linker: &mut Linker<T>,
    view: fn(&mut T) -> (&mut GatewayImport, &mut ResourceTable),
) -> Result<()> {
    let mut calls = linker.instance(witling_adapters::snapshot::CALLS)?;
    calls.func_wrap("is-hosted", |_, (): ()| Ok((true,)))?;
    calls.func_wrap(
        "start",
        move |mut store: StoreContextMut<'_, T>, (tool, args): (String, String)| {
            let (gateway, table) = view(store.data_mut());
            let call = Call::Running(spawn(
                gateway.start_beside_others(tool, args)?.in_current_span(),
            ));
            Ok((table.push(call)?.rep(),))
        },
    )?;
    calls.func_wrap(
        "subscribe",
        move |mut store: StoreContextMut<'_, T>, (call,): (u32,)| {
            let (_, table) = view(store.data_mut());
            // The table checks that the guest's number is that of a call.
            let call = Resource::<Call>::new_borrow(call);
            table.get(&call)?;
            Ok((subscribe(table, call)?,))
        },
    )?;
    calls.func_wrap(
        "finish",
        move |mut store: StoreContextMut<'_, T>, (call,): (u32,)| {
            let (gateway, table) = view(store.data_mut());
            Ok((match table.delete(Resource::<Call>::new_own(call))? {
                Call::Ended(replied) => gateway.hand_over(replied?),
                Call::Running(_) => Err(wit::Failure::Refused("the call was cancelled".into())),
            },))
        },
    )
}
