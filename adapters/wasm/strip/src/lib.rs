//! Turns TypeScript into JavaScript, with oxc.
//!
//! It is a guest because a parser recurses as deeply as its input nests, and a
//! host's stack must not depend on that.

use std::path::Path;

use oxc::allocator::Allocator;
use oxc::codegen::{Codegen, CodegenOptions};
use oxc::diagnostics::{Diagnostics, Severity};
use oxc::parser::Parser;
use oxc::semantic::SemanticBuilder;
use oxc::span::SourceType;
use oxc::transformer::{TransformOptions, Transformer};

use exports::witling::internal::stripper::{Failure, Guest};

wit_bindgen::generate!({
    path: ["../../wit", "../../internal.wit"],
    world: "witling:internal/typescript",
    generate_all,
});

struct Stripper;

export!(Stripper);

impl Guest for Stripper {
    fn strip(path: String, text: String) -> Result<(String, Vec<u32>), Failure> {
        let check = |found: &Diagnostics| first_error(&path, &text, found).map_or(Ok(()), Err);
        let allocator = Allocator::default();
        let parsed = Parser::new(&allocator, &text, SourceType::ts().with_module(true)).parse();
        check(&parsed.diagnostics)?;
        let mut program = parsed.program;

        let analysed = SemanticBuilder::new_compiler()
            .with_enum_eval(true)
            .build(&program);
        check(&analysed.diagnostics)?;
        let scoping = analysed.semantic.into_scoping();
        let transformer =
            Transformer::new(&allocator, Path::new(&path), &TransformOptions::default());
        check(
            &transformer
                .build_with_scoping(scoping, &mut program)
                .diagnostics,
        )?;

        let options = CodegenOptions {
            source_map_path: Some(path.as_str().into()),
            ..CodegenOptions::default()
        };
        let generated = Codegen::new().with_options(options).build(&program);
        let tokens = generated.map.iter().flat_map(|map| map.get_tokens());
        let positions = tokens.flat_map(|at| {
            [
                at.get_dst_line(),
                at.get_dst_col(),
                at.get_src_line(),
                at.get_src_col(),
            ]
        });
        let positions = positions.collect();
        Ok((generated.code, positions))
    }
}

fn first_error(path: &str, text: &str, found: &Diagnostics) -> Option<Failure> {
    let error = found
        .iter()
        .find(|found| found.severity == Severity::Error)?;
    // Of "declared here" and "declared again here", the later is the mistake.
    let primary = error
        .labels
        .iter()
        .max_by_key(|label| (label.primary(), label.offset()));
    let before =
        &text[..text.floor_char_boundary(primary.map_or(0, |label| label.offset() as usize))];
    let line = before.split('\n').count();
    let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
    Some(Failure::Error(format!(
        "{path}:{line}:{column}: SyntaxError: {error}"
    )))
}
