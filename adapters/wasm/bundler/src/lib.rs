//! Reads JavaScript and TypeScript, with oxc.
//!
//! It is a guest because a parser recurses as deeply as its input nests, and a host's stack must
//! not depend on that. A realm needs only `strip`. For a source package, `graph` follows the
//! imports that `scan` finds and `resolve` looks up, `order` says when each module runs, and
//! `schema` describes the exported functions.

mod graph;
mod order;
mod resolve;
mod scan;
mod schema;
mod strip;

use witling_protocol::layer::{Layer, Module};
use witling_strip::syntax;

use exports::witling::internal::bundler::{self, Bundled, Failure, Link};
use exports::witling::internal::stripper::{self, Stripped};
use graph::{Graph, is_library};
use witling::internal::sources;

wit_bindgen::generate!({
    path: ["../../wit", "../../internal.wit"],
    world: "witling:internal/typescript",
    generate_all,
});

struct Bundler;

export!(Bundler);

impl stripper::Guest for Bundler {
    fn strip(path: String, text: String) -> Result<Stripped, Failure> {
        strip::strip(&path, &text).map_err(Failure::Error)
    }
}

impl bundler::Guest for Bundler {
    fn bundle(root: String, main: String, links: Option<Vec<Link>>) -> Result<Bundled, Failure> {
        let mut graph = Graph::new(resolve::Resolver::new(&root, links));
        let main = graph.gather(&root, &main).map_err(Failure::Error)?;
        let (signatures, warnings) = schema::describe(&mut graph, &main);

        let uses_network = graph
            .modules
            .values()
            .any(|module| module.code.contains("fetch"));
        let mut steps = order::steps(&graph.modules, &main);
        let first_own = steps.iter().position(|name| !is_library(name));
        let own_steps = steps.split_off(first_own.unwrap_or(0));
        let (libraries, own): (Vec<Module>, _) = graph
            .modules
            .into_values()
            .partition(|it| is_library(&it.name));
        let encode = |modules, steps, signatures| {
            let layer = Layer {
                modules,
                steps,
                signatures,
            };
            postcard::to_allocvec(&layer).expect("it has only lists of known length")
        };
        let links = graph.links.into_iter();
        Ok(Bundled {
            libraries: encode(libraries, steps, None),
            own_code: encode(own, own_steps, Some(signatures)),
            links: links
                .map(|((from, specifier), to)| (from, specifier, to))
                .collect(),
            warnings,
            uses_files: graph.uses_files,
            uses_gateway: graph.uses_gateway,
            uses_network,
        })
    }
}
