//! The functions that the prelude is built on. `preludes/src/source/natives.d.ts` describes them.

mod files;
mod hashes;
mod system;
mod text;
mod urls;
mod waiting;

use std::any::Any;
use std::cell::RefCell;

use rquickjs::class::{JsClass, Readable, Trace, Tracer};
use rquickjs::function::{Constructor, Func};
use rquickjs::{Ctx, Error, Exception, JsLifetime, Object, Result, TypedArray};

use crate::modules;
pub use system::track_rejection;

type Bytes<'js> = TypedArray<'js, u8>;

pub fn all<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let natives = Object::new(ctx.clone())?;
    natives.set("resolve", Func::from(modules::resolve))?;
    natives.set("wrapper", Func::from(modules::wrapper))?;
    natives.set("evaluate", Func::from(modules::evaluate))?;
    natives.set("importLine", Func::from(modules::import_line))?;
    natives.set("frames", Func::from(modules::frames))?;
    files::add_to(&natives)?;
    hashes::add_to(&natives)?;
    system::add_to(&natives)?;
    text::add_to(&natives)?;
    urls::add_to(&natives)?;
    waiting::add_to(&natives)?;
    Ok(natives)
}

/// Gives the host back all of its handles, which mean nothing in another instance.
pub fn release_all() {
    witling_io::close_all();
    files::unmount();
}

/// Lends an array's bytes to `use_bytes`, which has no context and so cannot run JavaScript.
pub fn with_bytes<T>(array: &Bytes<'_>, use_bytes: impl FnOnce(&[u8]) -> T) -> T {
    // SAFETY: Only JavaScript can detach, resize or write to the buffer, and none runs meanwhile.
    use_bytes(unsafe { array.as_bytes() }.unwrap_or_default())
}

fn throw(ctx: &Ctx<'_>, message: &str) -> Error {
    Exception::throw_type(ctx, message)
}

/// Rust's state that JavaScript holds, and that is freed with the object. It has no handle of the host's.
struct Opaque(RefCell<Box<dyn Any>>);

impl Opaque {
    fn new(state: impl Any) -> Self {
        Opaque(RefCell::new(Box::new(state)))
    }

    fn with<S: Any, T>(&self, work: impl FnOnce(&mut S) -> T) -> Option<T> {
        self.0.borrow_mut().downcast_mut().map(work)
    }
}

impl<'js> Trace<'js> for Opaque {
    fn trace<'a>(&self, _: Tracer<'a, 'js>) {}
}

// SAFETY: The type has no lifetime, and holds no value of JavaScript's.
unsafe impl JsLifetime<'_> for Opaque {
    type Changed<'to> = Opaque;
}

impl<'js> JsClass<'js> for Opaque {
    const NAME: &'static str = "Opaque";

    type Mutable = Readable;

    fn constructor(_: &Ctx<'js>) -> Result<Option<Constructor<'js>>> {
        Ok(None)
    }
}
