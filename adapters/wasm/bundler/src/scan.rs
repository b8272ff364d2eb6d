//! Turns one file into JavaScript, and finds what that imports.

use std::collections::{BTreeSet, HashMap};

use oxc::allocator::Allocator;
use oxc::ast::ast::{CallExpression, Expression, ImportExpression};
use oxc::ast_visit::{Visit, walk};
use oxc::parser::{ParseOptions, Parser};
use oxc::semantic::SemanticBuilder;
use oxc::span::SourceType;
use oxc::syntax::module_record::{ExportImportName, ImportImportName, ModuleRecord, NameSpan};

use crate::strip::strip;
use crate::syntax::{self, Lines};

#[derive(Default)]
pub struct Scanned {
    pub code: String,
    pub positions: Vec<u32>,
    pub is_common_js: bool,
    /// In the order of the source.
    pub requests: Vec<Request>,
    /// These two are as `strip` gives them.
    pub types: Vec<String>,
    pub passed_on: Vec<String>,
}

pub struct Request {
    pub specifier: String,
    pub line: u32,
    pub kind: Kind,
    /// The names that are taken, unless the importer gets them all.
    pub names: Option<Vec<String>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Static,
    Dynamic,
    Require,
}

pub fn is_typescript(name: &str) -> bool {
    name.ends_with(".ts") || name.ends_with(".mts")
}

/// An author's own file `is_strictly_checked`. QuickJS finds the same faults, with poorer messages.
pub fn scan(name: &str, text: String, is_strictly_checked: bool) -> Result<Scanned, String> {
    if name.ends_with(".json") {
        return json(name, &text);
    }
    let mut scanned = Scanned::default();
    if is_typescript(name) {
        let stripped = strip(name, &text)?;
        (scanned.code, scanned.positions) = stripped.code;
        scanned.types = stripped.types;
        scanned.passed_on = stripped.passed_on;
    } else {
        scanned.code = text;
    }
    // QuickJS takes text that ends at a NUL, and CommonJS is put inside a function.
    if scanned.code.contains('\0') {
        scanned.code = scanned.code.replace('\0', "\\x00");
    }
    if scanned.code.starts_with("#!") {
        scanned.code.replace_range(..2, "//");
    }

    let language = match name.rsplit('.').next() {
        Some("js") => SourceType::unambiguous(),
        Some("cjs") => SourceType::cjs(),
        _ => SourceType::mjs(),
    };
    let options = ParseOptions {
        allow_return_outside_function: true,
        ..ParseOptions::default()
    };
    let allocator = Allocator::default();
    let code = &scanned.code;
    let parsed = Parser::new(&allocator, code, language)
        .with_options(options)
        .parse();
    syntax::check(name, code, &parsed.diagnostics)?;
    if is_strictly_checked && !is_typescript(name) {
        syntax::check(
            name,
            code,
            &SemanticBuilder::new_compiler()
                .build(&parsed.program)
                .diagnostics,
        )?;
    }

    let is_common_js = !parsed.program.source_type.is_module();
    let mut found = Found {
        requests: declared(&parsed.module_record),
        is_common_js,
    };
    if is_common_js || !parsed.module_record.dynamic_imports.is_empty() {
        found.visit_program(&parsed.program);
    }
    let mut requests = found.requests;
    requests.sort_by_key(|(offset, _)| *offset);
    let lines = Lines::of(&code[..requests.last().map_or(0, |(offset, _)| *offset as usize)]);
    let locate = |(offset, request)| Request {
        line: source_line(&scanned.positions, lines.line(offset)),
        ..request
    };
    scanned.requests = requests.into_iter().map(locate).collect();
    scanned.is_common_js = is_common_js;
    Ok(scanned)
}

fn source_line(positions: &[u32], line: u32) -> u32 {
    let (tokens, _) = positions.as_chunks::<4>();
    let last = tokens
        .partition_point(|token| token[0] < line)
        .checked_sub(1);
    last.map_or(line, |last| tokens[last][2] + 1)
}

fn json(name: &str, text: &str) -> Result<Scanned, String> {
    if let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(text) {
        return Err(format!(
            "{name}:{}:{}: it is not JSON: {error}",
            error.line(),
            error.column()
        ));
    }
    Ok(Scanned {
        code: format!(
            "module.exports = JSON.parse({});",
            serde_json::Value::from(text)
        ),
        is_common_js: true,
        ..Scanned::default()
    })
}

/// The `import` and `export … from` statements, each with its offset.
fn declared(module: &ModuleRecord<'_>) -> Vec<(u32, Request)> {
    let imported = module.import_entries.iter().map(|entry| {
        let name = match &entry.import_name {
            ImportImportName::Name(name) => Some(name.name.as_str()),
            ImportImportName::Default(_) => Some("default"),
            ImportImportName::NamespaceObject => None,
        };
        (entry.module_request.name.as_str(), name)
    });
    let exports = module
        .indirect_export_entries
        .iter()
        .chain(&module.star_export_entries);
    let passed_on = exports.filter_map(|entry| {
        let name = match &entry.import_name {
            // For a default import that is exported again, the parser gives its local name here.
            ExportImportName::Name(name) if !is_default_import(module, name) => {
                Some(name.name.as_str())
            }
            ExportImportName::Name(_) => Some("default"),
            _ => None,
        };
        Some((entry.module_request.as_ref()?.name.as_str(), name))
    });
    let mut taken = HashMap::<_, BTreeSet<_>>::new();
    for (specifier, name) in imported.chain(passed_on) {
        taken.entry(specifier).or_default().insert(name);
    }
    let requests = module.requested_modules.iter().map(|(specifier, uses)| {
        let names = taken.remove(specifier.as_str()).into_iter().flatten();
        let request = Request {
            specifier: specifier.to_string(),
            line: 0,
            kind: Kind::Static,
            names: names.map(|name| name.map(String::from)).collect(),
        };
        (uses[0].span.start, request)
    });
    requests.collect()
}

fn is_default_import(module: &ModuleRecord<'_>, name: &NameSpan<'_>) -> bool {
    let mut imports = module.import_entries.iter();
    imports.any(
        |entry| matches!(entry.import_name, ImportImportName::Default(span) if span == name.span),
    )
}

/// Finds `import()` and `require()`.
struct Found {
    requests: Vec<(u32, Request)>,
    is_common_js: bool,
}

impl Found {
    fn add(&mut self, offset: u32, argument: &Expression<'_>, kind: Kind) {
        let specifier = match argument.without_parentheses() {
            Expression::StringLiteral(literal) => Some(literal.value.to_string()),
            Expression::TemplateLiteral(template) => {
                template.single_quasi().map(|text| text.to_string())
            }
            _ => None,
        };
        let request = |specifier| Request {
            specifier,
            line: 0,
            kind,
            names: None,
        };
        self.requests
            .extend(specifier.map(|specifier| (offset, request(specifier))));
    }
}

impl<'a> Visit<'a> for Found {
    fn visit_import_expression(&mut self, import: &ImportExpression<'a>) {
        self.add(import.span.start, &import.source, Kind::Dynamic);
        walk::walk_import_expression(self, import);
    }

    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        if self.is_common_js
            && call.callee.is_specific_id("require")
            && let [argument] = &call.arguments[..]
            && let Some(argument) = argument.as_expression()
        {
            self.add(call.span.start, argument, Kind::Require);
        }
        walk::walk_call_expression(self, call);
    }
}
