//! Runs a source package on QuickJS.
//!
//! The host builds a package into this engine's memory through `loader`, and takes a snapshot of
//! that memory. Each call then starts from the snapshot, with the package's modules already run.
//!
//! The prelude, in `preludes/src/source`, has what an author sees: the web's APIs, the event loop
//! and the tools. `natives` are the functions that it is built on. `modules` finds a package's
//! modules, `heap` makes snapshots cheap, and `purity` notices what a snapshot must not hold.

mod facades;
mod heap;
mod modules;
mod natives;
mod purity;
mod runtime;

use rquickjs::convert::List;
use rquickjs::{FromJs, TypedArray, Value};
use witling_protocol::layer::Layer;

use exports::witling::javascript::loader::{self, Started};
use exports::witling::tool::{catalog, dispatch};
use witling::tool::types::{Answer, Content, Crash, CrashKind, Failure, Tool};

wit_bindgen::generate!({
    path: ["../../wit", "javascript.wit"],
    world: "witling:javascript/engine",
    generate_all,
});

struct Engine;

export!(Engine);

impl loader::Guest for Engine {
    fn add(layer: Vec<u8>) -> Result<(), Failure> {
        let Layer {
            modules,
            steps,
            signatures,
        } = postcard::from_bytes(&layer).expect("the bundler made it");
        drop(layer);
        purity::allow_assets(signatures.is_some());
        modules::add(modules).map_err(Failure::Error)?;
        runtime::call("add", (steps, signatures))
    }

    fn start(limit: u32) -> Result<Started, Failure> {
        purity::reset();
        let List((error, repeatable, warnings)) = runtime::call("start", (f64::from(limit),))?;
        let started = Started {
            repeatable,
            warnings,
        };
        Option::map_or(error, Ok(started), |error| Err(Failure::Error(error)))
    }

    fn snapshot() -> Result<(u32, Vec<u8>), Failure> {
        natives::release_all();
        runtime::prepare_for_snapshot();
        // SAFETY: The bindings only pass the address and the length of the bytes to the host.
        Ok(unsafe { heap::snapshot() })
    }
}

impl catalog::Guest for Engine {
    fn tools() -> Result<Vec<Tool>, Failure> {
        let List((error, tools)): List<(_, Vec<_>)> = serve(|| runtime::call("list", ()))?;
        let tool = |List((name, description, input_schema, output_schema, extra))| Tool {
            name,
            description,
            input_schema,
            output_schema,
            extra,
        };
        let tools = tools.into_iter().map(tool).collect();
        Option::map_or(error, Ok(tools), |error| Err(Failure::Error(error)))
    }
}

impl dispatch::Guest for Engine {
    fn call(tool: String, args: String) -> Result<Answer, Failure> {
        let Reply(reply) = serve(|| runtime::call("call", (tool, args)))?;
        reply
    }
}

/// Does the work of one request. Outside witling, `heap::rewind` follows it.
fn serve<T>(work: impl FnOnce() -> T) -> T {
    if !witling_io::is_hosted() {
        heap::remember();
    }
    let result = work();
    natives::release_all();
    result
}

/// The prelude's `Reply`.
struct Reply(Result<Answer, Failure>);

impl<'js> FromJs<'js> for Reply {
    fn from_js(ctx: &rquickjs::Ctx<'js>, value: Value<'js>) -> rquickjs::Result<Self> {
        let reply = rquickjs::Array::from_js(ctx, value)?;
        let text: String = reply.get(1)?;
        let block = |List((kind, data)): List<(String, Value<'js>)>| {
            Ok(match &*kind {
                "text" => Content::Text(data.get()?),
                "image-file" => Content::ImageFile(data.get()?),
                _ => Content::Image(natives::with_bytes(
                    &data.get::<TypedArray<u8>>()?,
                    <[u8]>::to_vec,
                )),
            })
        };
        Ok(Reply(match &*reply.get::<String>(0)? {
            "ok" => {
                let blocks = reply.get::<Option<Vec<_>>>(2)?.into_iter().flatten();
                Ok(Answer {
                    value: text,
                    content: blocks.map(block).collect::<rquickjs::Result<_>>()?,
                })
            }
            "refused" => Err(Failure::Refused(text)),
            "error" => Err(Failure::Error(text)),
            _ => Err(Failure::Crash(Crash {
                kind: CrashKind::Protocol,
                message: text,
            })),
        }))
    }
}
