//! A new QuickJS runtime, with the host's functions.

use rquickjs::function::{Func, IntoArgs};
use rquickjs::loader::{Loader, Resolver};
use rquickjs::{
    Context, Ctx, Error, Exception, FromJs, Function, Object, Promise, Result, Runtime,
};

use crate::program::{self, Program};
use crate::stack::{self, Thrown};
use crate::witling::tool::dispatch;
use crate::{Failure, Level, log, rejections};

pub const UNSETTLED: &str =
    "a promise never settled, and nothing was left to run; a realm has no timers";

/// About 1,200 calls deep. QuickJS then throws before the host's own stack runs out, which would
/// be a trap with no position.
const STACK: usize = 560 << 10;

pub enum Stop {
    Threw(Thrown),
    Unsettled,
}

pub fn context(modules: impl Resolver + Loader + Copy + 'static) -> Context {
    let runtime = Runtime::new().expect("allocation cannot fail");
    runtime.set_max_stack_size(STACK);
    runtime.set_loader(modules, modules);
    Context::full(&runtime).expect("allocation cannot fail")
}

/// Calls a function of the prelude, and runs jobs until its promise settles.
pub fn run<T: for<'js> FromJs<'js>>(
    program: &'static Program<'static>,
    function: &str,
    args: impl for<'js> IntoArgs<'js>,
) -> std::result::Result<T, Stop> {
    let context = context(program);
    context
        .runtime()
        .set_host_promise_rejection_tracker(Some(Box::new(rejections::track)));
    context.with(|ctx| {
        let run = || {
            let (prelude, evaluated) = program::load(&ctx, program.prelude)?.eval()?;
            evaluated.finish::<()>()?;
            let start: Function = prelude.get("start")?;
            let functions: Object = start.call((natives(&ctx, program)?,))?;
            let result = functions
                .get::<_, Function>(function)?
                .call::<_, Promise>(args)?
                .finish()?;
            // What the handler started and did not wait for still runs, as it would elsewhere.
            // Waiting for a promise that never settles runs every job.
            match Promise::new(&ctx)?.0.finish() {
                Ok(()) | Err(Error::WouldBlock) => Ok(result),
                Err(error) => Err(error),
            }
        };
        let positions = |path: &str| Some(program.unit(path)?.positions);
        let result = run().map_err(|error| match error {
            Error::WouldBlock => Stop::Unsettled,
            error => Stop::Threw(Thrown::catch(&ctx, error, positions)),
        });
        // After a failure, the failure is among these.
        for reason in rejections::take(&ctx).iter().filter(|_| result.is_ok()) {
            log(
                Level::Error,
                &format!("Unhandled rejection: {}", Thrown::new(reason, positions)),
            );
        }
        // Describing those ran the realm's code again.
        rejections::take(&ctx);
        result
    })
}

fn natives<'js>(ctx: &Ctx<'js>, program: &'static Program<'static>) -> Result<Object<'js>> {
    let natives = Object::new(ctx.clone())?;
    natives.set("call", Func::from(call))?;
    natives.set(
        "log",
        Func::from(|level: String, message: String| log(level_named(&level), &message)),
    )?;
    natives.set("random", Func::from(random))?;
    let frames = |text: String| stack::frames(&text, |path| Some(program.unit(path)?.positions));
    natives.set("frames", Func::from(frames))?;
    Ok(natives)
}

fn call(ctx: Ctx<'_>, tool: String, args: String) -> Result<String> {
    let message = match dispatch::call(&tool, &args) {
        Ok(answer) => return Ok(answer.value),
        Err(Failure::Error(message) | Failure::Refused(message)) => message,
        Err(Failure::Crash(crash)) => format!("{tool} stopped: {}", crash.message),
    };
    Err(Exception::from_message(ctx, &message)?.throw())
}

fn level_named(name: &str) -> Level {
    match name {
        "debug" => Level::Debug,
        "warn" => Level::Warn,
        "error" => Level::Error,
        _ => Level::Info,
    }
}

/// QuickJS seeds its own from the clock, which two calls can share.
fn random() -> f64 {
    (wasip2::random::insecure::get_insecure_random_u64() >> 11) as f64 / (1_u64 << 53) as f64
}
