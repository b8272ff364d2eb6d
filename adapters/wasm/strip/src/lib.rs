//! Turns TypeScript into JavaScript, with oxc.
//!
//! It is a guest because a parser recurses as deeply as its input nests, and a
//! host's stack must not depend on that.

use std::collections::BTreeSet;
use std::path::Path;

use oxc::allocator::Allocator;
use oxc::codegen::{Codegen, CodegenOptions};
use oxc::diagnostics::Diagnostics;
use oxc::parser::Parser;
use oxc::semantic::SemanticBuilder;
use oxc::span::SourceType;
use oxc::syntax::module_record::{
    ExportExportName, ExportImportName, ExportLocalName, ModuleRecord,
};
use oxc::transformer::{TransformOptions, Transformer};

use exports::witling::internal::stripper::{Failure, Guest, Stripped};

wit_bindgen::generate!({
    path: ["../../wit", "../../internal.wit"],
    world: "witling:internal/typescript",
    generate_all,
});

struct Stripper;

export!(Stripper);

impl Guest for Stripper {
    fn strip(path: String, text: String) -> Result<Stripped, Failure> {
        let check = |found: &Diagnostics| first_error(&path, &text, found).map_or(Ok(()), Err);
        let allocator = Allocator::default();
        let only_declares = path.ends_with(".d.ts");
        let language = if only_declares {
            SourceType::d_ts()
        } else {
            SourceType::ts()
        };
        let parsed = Parser::new(&allocator, &text, language.with_module(true)).parse();
        check(&parsed.diagnostics)?;
        let mut types = exported(&parsed.module_record);
        if only_declares {
            return Ok(Stripped {
                code: Default::default(),
                types: types.into_iter().collect(),
                passed_on: Vec::new(),
            });
        }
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

        let output = Parser::new(&allocator, &generated.code, SourceType::mjs()).parse();
        types = &types - &exported(&output.module_record);
        let passed_on = passed_on(&output.module_record);
        drop(output);
        Ok(Stripped {
            code: (generated.code, positions),
            types: types.into_iter().collect(),
            passed_on,
        })
    }
}

fn exported(module: &ModuleRecord<'_>) -> BTreeSet<String> {
    let entries = module.local_export_entries.iter();
    let entries = entries.chain(&module.indirect_export_entries);
    let names = entries.filter_map(|entry| match &entry.export_name {
        ExportExportName::Name(name) => Some(name.name.as_str()),
        ExportExportName::Default(_) => Some("default"),
        ExportExportName::Null => None,
    });
    names.map(String::from).collect()
}

fn passed_on(module: &ModuleRecord<'_>) -> Vec<String> {
    let entries = module.indirect_export_entries.iter();
    let names = entries.filter_map(|entry| match &entry.import_name {
        ExportImportName::Name(name) => Some(name),
        _ => None,
    });
    let entries = module.local_export_entries.iter();
    let default = entries.filter_map(|entry| match &entry.local_name {
        ExportLocalName::Default(name) => Some(name),
        _ => None,
    });
    names
        .chain(default)
        .map(|name| name.name.to_string())
        .collect()
}

/// A warning counts too, because oxc warns when its output would not do what the source does.
fn first_error(path: &str, text: &str, found: &Diagnostics) -> Option<Failure> {
    let error = found.iter().next()?;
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
