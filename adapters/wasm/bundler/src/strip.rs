//! Turns one module's TypeScript into JavaScript, and notes the types that it exported.

use std::collections::BTreeSet;

use oxc::allocator::Allocator;
use oxc::parser::Parser;
use oxc::span::SourceType;
use oxc::syntax::module_record::{
    ExportExportName, ExportImportName, ExportLocalName, ModuleRecord,
};

use crate::exports::witling::internal::stripper::Stripped;
use crate::syntax;

pub fn strip(path: &str, text: &str) -> Result<Stripped, String> {
    let allocator = Allocator::default();
    let only_declares = path.ends_with(".d.ts") || path.ends_with(".d.mts");
    let language = if only_declares {
        SourceType::d_ts()
    } else {
        SourceType::ts()
    };
    let parsed = Parser::new(&allocator, text, language.with_module(true)).parse();
    syntax::check(path, text, &parsed.diagnostics)?;
    let mut types = exported(&parsed.module_record);
    if only_declares {
        return Ok(Stripped {
            code: Default::default(),
            types: types.into_iter().collect(),
            passed_on: Vec::new(),
        });
    }
    let (code, positions) = witling_strip::to_javascript(&allocator, path, parsed.program)?;

    let output = Parser::new(&allocator, &code, SourceType::mjs()).parse();
    types = &types - &exported(&output.module_record);
    let passed_on = passed_on(&output.module_record);
    drop(output);
    Ok(Stripped {
        code: (code, positions),
        types: types.into_iter().collect(),
        passed_on,
    })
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
