//! Turns TypeScript into JavaScript, with oxc.

pub mod syntax;

use std::path::Path;

use oxc::allocator::Allocator;
use oxc::ast::ast::Program;
use oxc::codegen::{Codegen, CodegenOptions};
use oxc::semantic::SemanticBuilder;
use oxc::transformer::{TransformOptions, Transformer};

/// Gives the JavaScript and its positions: a line and a column in it, and then those in the
/// source, over and over. They count from 0.
pub fn to_javascript<'a>(
    allocator: &'a Allocator,
    path: &str,
    mut program: Program<'a>,
) -> Result<(String, Vec<u32>), String> {
    let text = program.source_text;
    let analysed = SemanticBuilder::new_compiler()
        .with_enum_eval(true)
        .build(&program);
    syntax::check(path, text, &analysed.diagnostics)?;
    let scoping = analysed.semantic.into_scoping();
    let transformer = Transformer::new(allocator, Path::new(path), &TransformOptions::default());
    syntax::check(
        path,
        text,
        &transformer
            .build_with_scoping(scoping, &mut program)
            .diagnostics,
    )?;

    let options = CodegenOptions {
        source_map_path: Some(path.into()),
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
