//! A realm as bytecode, and how QuickJS finds its modules.

use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::{Ctx, Exception, Module, Result};
use serde::{Deserialize, Serialize};

/// The name of the prelude, which no file of a realm can have.
pub const PRELUDE: &str = "/prelude";

#[derive(Clone, Serialize, Deserialize)]
pub struct Program<'a> {
    pub prelude: &'a [u8],
    /// The first has the handlers.
    pub units: Vec<Unit<'a>>,
    /// Pairs each tool with its handler.
    pub routes: Vec<(&'a str, &'a str)>,
}

/// One file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unit<'a> {
    pub path: &'a str,
    pub bytecode: std::result::Result<&'a [u8], &'a str>,
    pub imports: Vec<(&'a str, &'a str)>,
    /// Left encoded, since only a failure reads them.
    pub positions: &'a [u8],
}

impl Program<'_> {
    /// In a composition, the name comes as the gateway spells it.
    pub fn handler(&self, tool: &str) -> Option<&str> {
        let exact = self.routes.iter().find(|(name, _)| *name == tool);
        let respelled = || {
            self.routes
                .iter()
                .find(|(name, _)| name.replace('.', "_") == tool)
        };
        Some(exact.or_else(respelled)?.1)
    }

    pub fn unit(&self, path: &str) -> Option<&Unit<'_>> {
        self.units.iter().find(|unit| unit.path == path)
    }
}

impl Resolver for &Program<'_> {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        base: &str,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        if base == PRELUDE {
            return Ok(self.units[0].path.into());
        }
        let mut imports = self.unit(base).into_iter().flat_map(|unit| &unit.imports);
        let found = imports.find(|(specifier, _)| *specifier == name);
        found.map(|(_, path)| path.to_string()).ok_or_else(|| {
            let why = match name.starts_with('.') {
                true => {
                    "the realm has no such .js, .ts or .json file, or the path is not a literal"
                }
                false => "a realm imports only its own files, by relative paths",
            };
            Exception::throw_message(ctx, &format!("{base} cannot import {name:?}: {why}"))
        })
    }
}

impl Loader for &'static Program<'static> {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        path: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js>> {
        let program: &'static Program<'static> = self;
        let unit = program.unit(path).expect("it was resolved to this");
        load(
            ctx,
            unit.bytecode
                .map_err(|error| Exception::throw_message(ctx, error))?,
        )
    }
}

pub fn load<'js>(ctx: &Ctx<'js>, bytecode: &'static [u8]) -> Result<Module<'js>> {
    // SAFETY: this same engine wrote the bytecode, which outlives every runtime.
    unsafe { Module::load(ctx.clone(), bytecode) }
}
