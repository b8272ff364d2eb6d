//! ES modules that stand for other kinds, since QuickJS can link an ES module only to another.
//!
//! A facade must name its exports before it is linked, and only running CommonJS tells what that
//! exports. So an importer that names what it takes gets a facade with just those names, which runs
//! the module in its turn. For an importer that takes everything, the module is run while linking.

use std::cell::RefCell;
use std::fmt::Write;

use rquickjs::{Ctx, Module, Result};

use crate::modules::literal;
use crate::runtime;

/// Separates a module's name from the names of its exports. No file's name starts with a slash.
const MARK: &str = "/\u{1}";

thread_local! {
    /// The modules that are being run while their importers are only half linked.
    static RUNNING: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

pub fn running() -> Vec<String> {
    RUNNING.with_borrow(Vec::clone)
}

/// The name of the facade that has these exports of `module`.
pub fn with_names(module: &str, names: &[String]) -> String {
    names
        .iter()
        .fold(format!("{MARK}{module}"), |facade, name| {
            facade + MARK + name
        })
}

pub fn load<'js>(ctx: &Ctx<'js>, facade: &str) -> Result<Module<'js>> {
    let (module, names) = match Vec::from_iter(facade.split(MARK))[..] {
        ["", module, ref names @ ..] => (module, names.iter().map(|&name| name.into()).collect()),
        _ => (facade, all_names(ctx, facade)?),
    };
    let mut code = format!(
        "const take = import.meta.exportsOf({});",
        literal(ctx, module)?
    );
    for (index, name) in names.iter().enumerate() {
        let name = literal(ctx, name)?;
        _ = write!(
            code,
            "const e{index} = take({name}); export {{ e{index} as {name} }};"
        );
    }
    let facade = Module::declare(ctx.clone(), facade, code)?;
    facade
        .meta()?
        .set("exportsOf", runtime::function(ctx, "exportsOf")?)?;
    Ok(facade)
}

fn all_names(ctx: &Ctx<'_>, module: &str) -> Result<Vec<String>> {
    RUNNING.with_borrow_mut(|running| running.push(module.into()));
    let names = runtime::function(ctx, "namesOf").and_then(|function| function.call((module,)));
    RUNNING.with_borrow_mut(Vec::pop);
    names
}
