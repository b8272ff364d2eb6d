//! Describes a package's exported functions: their JSDoc, and their parameters as JSON Schemas.
//!
//! This is not a type checker. It reads the types that data is usually given, and any other type
//! is a warning and accepts every value.
//!
//! `scope` has what each file declares, and `names` follows a name from file to file. `functions`
//! describes one function, with `types` for its annotations, `references` for the names in those,
//! and `docs` for its comments. `combine` builds schemas from other schemas.

mod combine;
mod docs;
mod functions;
mod names;
mod references;
mod scope;
mod types;

use std::collections::HashMap;

use oxc::allocator::Allocator;
use oxc::ast::ast::Program;
use oxc::span::Span;
use serde_json::{Map, Value, json};

use crate::graph::Graph;
use crate::syntax::Lines;
use scope::File;

const MAX_WARNINGS: usize = 100;

/// Gives the JSON of the prelude's `Signature`s for the exports of `main`, and any warnings.
pub fn describe(graph: &mut Graph, main: &str) -> (String, Vec<String>) {
    let allocator = Allocator::default();
    let mut describer = Describer {
        allocator: &allocator,
        graph,
        files: HashMap::new(),
        warnings: Vec::new(),
        tool: Progress::default(),
    };
    let main = describer.file(main);
    let signatures = describer.signatures(main);
    (Value::from(signatures).to_string(), describer.warnings)
}

struct Describer<'a, 'g> {
    allocator: &'a Allocator,
    graph: &'g mut Graph,
    files: HashMap<String, &'a File<'a>>,
    warnings: Vec<String>,
    tool: Progress,
}

/// How far the schema of one tool has come.
#[derive(Default)]
struct Progress {
    name: String,
    /// The named types that are being converted. Each has a name under `$defs` if it refers to itself.
    open: Vec<(String, Option<String>)>,
    definitions: Map<String, Value>,
    /// How many types have been converted.
    work: usize,
}

/// Where a type is written.
#[derive(Clone, Copy)]
struct Place<'a, 'p> {
    file: &'a File<'a>,
    /// The file's own, or one that was made from a type in a comment.
    program: &'a Program<'a>,
    /// What the type parameters in scope stand for.
    arguments: &'p [(String, Value)],
}

impl<'a> Place<'a, 'static> {
    fn of(file: &'a File<'a>) -> Self {
        Place {
            file,
            program: file.program,
            arguments: &[],
        }
    }
}

impl<'a> Describer<'a, '_> {
    fn file(&mut self, name: &str) -> &'a File<'a> {
        let parse = || File::parse(self.allocator, name, self.graph.text(name));
        // An instance bundles once, so it need free nothing.
        self.files
            .entry(name.into())
            .or_insert_with(|| Box::leak(Box::new(parse())))
    }

    /// Warns of the type at `span`, and gives the schema that accepts anything.
    fn give_up(&mut self, place: Place<'a, '_>, span: Span, why: &str) -> Value {
        let Place { file, program, .. } = place;
        let text =
            Vec::from_iter(span.source_text(program.source_text).split_whitespace()).join(" ");
        let line = std::ptr::eq(program, file.program)
            .then(|| Lines::of(program.source_text).line(span.start));
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        let warning = format!(
            "{}{line}: the type `{text:.80}` {why}, so {} takes any value there",
            file.name, self.tool.name
        );
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
        json!({})
    }
}
