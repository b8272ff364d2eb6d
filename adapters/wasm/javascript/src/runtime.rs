//! The one QuickJS runtime, which lives on in the snapshot, and the prelude in it.

use std::cell::LazyCell;

use rquickjs::function::IntoArgs;
use rquickjs::{
    CatchResultExt, Context, Ctx, FromJs, Function, Module, Object, Persistent, Runtime,
};

use crate::{Crash, CrashKind, Failure, modules, natives};

const PRELUDE: &str = include_str!(concat!(env!("PRELUDES"), "/source.js"));

/// About 1,200 calls deep. QuickJS then throws before the host's own stack runs out, which would
/// be a trap with no position.
const STACK: usize = 560 << 10;

/// How much a call may allocate before its first search for cycles. That search writes to every
/// object, and so to every page of the snapshot.
const BEFORE_COLLECTING: usize = 16 << 20;

struct Engine {
    context: Context,
    prelude: Persistent<Object<'static>>,
}

thread_local! {
    static ENGINE: LazyCell<Engine> = const { LazyCell::new(start) };
}

pub fn new_context() -> Context {
    let runtime = Runtime::new().expect("allocation cannot fail");
    runtime.set_max_stack_size(STACK);
    Context::full(&runtime).expect("allocation cannot fail")
}

fn start() -> Engine {
    let bytecode = modules::Compiler::new().compile("/prelude", PRELUDE, &[]);
    let bytecode = bytecode.expect("the prelude is valid");
    let context = new_context();
    let runtime = context.runtime();
    runtime.set_loader(modules::Modules, modules::Modules);
    runtime.set_host_promise_rejection_tracker(Some(Box::new(natives::track_rejection)));
    let prelude = context.with(|ctx| {
        let (module, _) = modules::load(&ctx, bytecode).and_then(Module::eval)?;
        let prelude: Object = module
            .get::<_, Function>("default")?
            .call((natives::all(&ctx)?,))?;
        Ok::<_, rquickjs::Error>(Persistent::save(&ctx, prelude))
    });
    let prelude = prelude.expect("the prelude does not throw");
    Engine { context, prelude }
}

pub fn with<T>(work: impl FnOnce(Ctx<'_>) -> T) -> T {
    ENGINE.with(|engine| engine.context.with(work))
}

/// One of the functions that the prelude exports.
pub fn function<'js>(ctx: &Ctx<'js>, name: &str) -> rquickjs::Result<Function<'js>> {
    ENGINE.with(|engine| engine.prelude.clone().restore(ctx)?.get(name))
}

/// Calls a function of the prelude. Those catch what a package throws, unless the package has
/// broken the built-in objects that they rely on.
pub fn call<T: for<'js> FromJs<'js>>(
    name: &str,
    args: impl for<'js> IntoArgs<'js>,
) -> Result<T, Failure> {
    with(|ctx| {
        let result = function(&ctx, name).and_then(|function| function.call(args));
        result.catch(&ctx).map_err(|error| {
            Failure::Crash(Crash {
                kind: CrashKind::Abort,
                message: format!("{:.1000}", error.to_string()),
            })
        })
    })
}

pub fn prepare_for_snapshot() {
    ENGINE.with(|engine| {
        let runtime = engine.context.runtime();
        let used = runtime.memory_usage().malloc_size as usize;
        runtime.set_gc_threshold(used + BEFORE_COLLECTING);
    });
}
