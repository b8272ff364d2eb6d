//! Turns a script into the text of an async function.
//!
//! Models write modules as well as bodies. So an `import` becomes a call of the function's one
//! parameter, an `export` is dropped, and a default export or a `main` is called for the value.

use std::fmt::Write;

use oxc::allocator::Allocator;
use oxc::ast::ast::{
    ExportDefaultDeclarationKind, Expression, ImportDeclaration, ImportDeclarationSpecifier,
    Statement,
};
use oxc::parser::{ParseOptions, Parser, ParserReturn};
use oxc::span::{GetSpan, SourceType, Span};
use witling_strip::{syntax, to_javascript};

use crate::quoted;

const PATH: &str = "script.ts";

#[derive(Default)]
pub struct Script {
    pub code: String,
    pub positions: Vec<u32>,
    /// Whether the last statement is a value that nothing uses.
    pub ends_in_value: bool,
}

/// An error is a line and a message.
pub fn to_function(source: &str) -> Result<Script, (usize, String)> {
    let allocator = Allocator::default();
    let parsed = parse(&allocator, source, SourceType::ts().with_module(true));
    let checked = syntax::check(PATH, source, &parsed.diagnostics);
    let (mut code, mut positions) = checked
        .and_then(|()| to_javascript(&allocator, PATH, parsed.program))
        .map_err(|error| {
            let (place, message) = error.split_once(": ").unwrap_or_default();
            (
                place
                    .split(':')
                    .nth(1)
                    .and_then(|line| line.parse().ok())
                    .unwrap_or(1),
                message.to_owned(),
            )
        })?;

    let parsed = parse(&allocator, allocator.alloc_str(&code), SourceType::mjs());
    let keyword = |start| Span::sized(start, "import".len() as u32);
    let dynamic = parsed.module_record.dynamic_imports.iter();
    let mut edits =
        Vec::from_iter(dynamic.map(|import| (keyword(import.span.start), "$import".to_owned())));
    let mut main = None;
    for statement in &parsed.program.body {
        let span = statement.span();
        let edit = match statement {
            Statement::ImportDeclaration(import) => (span, declarations_for(import)),
            Statement::ExportDefaultDeclaration(export) => {
                let name = match &export.declaration {
                    ExportDefaultDeclarationKind::FunctionDeclaration(function) => function.name(),
                    _ => None,
                };
                main = Some(name.map_or("$main", |name| name.as_str()));
                // A declaration has no semicolon, and the next line could continue it as an expression.
                edits.push((Span::empty(span.end), ";".into()));
                let start = Span::new(span.start, span.start + "export default".len() as u32);
                (start, name.map_or("const $main =", |_| "").into())
            }
            _ if statement.is_module_declaration() => {
                let is_list = span.source_text(&code).starts_with("export {")
                    || span.source_text(&code).starts_with("export *");
                (
                    if is_list { span } else { keyword(span.start) },
                    String::new(),
                )
            }
            _ => continue,
        };
        edits.push(edit);
    }

    let body = &parsed.program.body;
    let text = |statement: &Statement<'_>| statement.span().source_text(&code);
    let declares_main = |statement| {
        text(statement)
            .trim_start_matches("export ")
            .trim_start_matches("async ")
            .starts_with("function main(")
    };
    let main = main.or(body.iter().any(declares_main).then_some("main"));
    let steps = || {
        body.iter().filter(|it| {
            !it.is_module_declaration() && !matches!(it, Statement::FunctionDeclaration(_))
        })
    };
    // A script that uses its main function in any way must not have it run a second time.
    let is_used = |main| {
        steps().any(|it| {
            matches!(it, Statement::ReturnStatement(_))
                || text(it)
                    .split(|char: char| !char.is_alphanumeric())
                    .any(|word| word == main)
        })
    };
    let mut ends_in_value = false;
    let mut ending = String::new();
    if let Some(main) = main.filter(|main| !is_used(*main)) {
        ending = format!(
            "return typeof {main} === 'function' ? {main}({{ answer, fs, tools }}) : {main};"
        );
    } else if let Some(last @ Statement::ExpressionStatement(statement)) = steps().next_back() {
        let called = match &statement.expression {
            // A tool's whole value is seldom wanted.
            Expression::AwaitExpression(_) if text(last).starts_with("await tools") => false,
            Expression::AwaitExpression(_) | Expression::CallExpression(_) => true,
            other => {
                ends_in_value = !other.is_assignment();
                false
            }
        };
        // `main()` at the end is meant to finish, and to give the value.
        edits.extend(called.then(|| (Span::empty(last.span().start), "return ".into())));
    }

    edits.sort_by_key(|(span, _)| (span.start, span.end));
    for (span, text) in edits.into_iter().rev() {
        let range = span.start as usize..span.end as usize;
        let breaks = "\n".repeat(code[range.clone()].matches('\n').count());
        code.replace_range(range, &(text + &breaks));
    }
    if code.starts_with("#!") {
        code.replace_range(..2, "//");
    }
    positions.iter_mut().step_by(4).for_each(|line| *line += 1);
    Ok(Script {
        code: format!("(async function ($import) {{\n{code}\n{ending}}})"),
        positions,
        ends_in_value,
    })
}

fn parse<'a>(allocator: &'a Allocator, text: &'a str, language: SourceType) -> ParserReturn<'a> {
    let options = ParseOptions {
        allow_return_outside_function: true,
        ..ParseOptions::default()
    };
    Parser::new(allocator, text, language)
        .with_options(options)
        .parse()
}

fn declarations_for(import: &ImportDeclaration<'_>) -> String {
    let from = quoted(&import.source.value);
    let mut code = format!("await $import({from});");
    for specifier in import.specifiers.iter().flatten() {
        let member = match specifier {
            ImportDeclarationSpecifier::ImportSpecifier(named) => quoted(&named.imported.name()),
            ImportDeclarationSpecifier::ImportDefaultSpecifier(_) => quoted("default"),
            ImportDeclarationSpecifier::ImportNamespaceSpecifier(_) => "undefined".into(),
        };
        _ = write!(
            code,
            "const [{}] = await $import.take({from}, {member});",
            specifier.local().name
        );
    }
    code
}
