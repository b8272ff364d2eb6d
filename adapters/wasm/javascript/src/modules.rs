//! A package's modules, and how QuickJS finds them.
//!
//! The bundler has resolved every import already. An ES module is kept as bytecode, and a
//! CommonJS one as a function. An ES module that imports any other kind gets one of the `facades`.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use rquickjs::context::EvalOptions;
use rquickjs::convert::List;
use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::module::WriteOptions;
use rquickjs::{
    Context, Ctx, Error, Exception, Function, Module, Object, Persistent, Promise, Result,
};
use witling_protocol::layer::{self, Import};
use witling_protocol::stack;

use crate::{facades, runtime};

/// The name of each module that `evaluate` makes. No file's name starts with a slash.
const IMPORTER: &str = "/importer";

/// What a `browser` field leaves out.
const EMPTY: &str = "/empty";

struct Unit {
    code: Code,
    positions: Vec<u32>,
    imports: BTreeMap<String, Import>,
}

enum Code {
    Bytecode(&'static [u8]),
    Wrapper(Persistent<Function<'static>>),
}

thread_local! {
    static UNITS: RefCell<BTreeMap<String, &'static Unit>> = const { RefCell::new(BTreeMap::new()) };
}

fn unit(name: &str) -> Option<&'static Unit> {
    UNITS.with_borrow(|units| units.get(name).copied())
}

/// Compiles `modules`, and runs none of them. An error has the file and the line.
pub fn add(modules: Vec<layer::Module>) -> std::result::Result<(), String> {
    let compiler = Compiler::new();
    for module in modules {
        let layer::Module {
            name,
            code,
            positions,
            ..
        } = &module;
        let code = if module.is_common_js {
            runtime::with(|ctx| {
                wrap(&ctx, name, code).map_err(|error| describe(&ctx, error, name, positions))
            })?
        } else {
            Code::Bytecode(compiler.compile(name, code, positions)?)
        };
        // One module may be imported twice, and then the use that takes everything must decide.
        let mut imports = module.imports;
        imports.sort_by_key(|import| import.names.is_none());
        let statics = BTreeSet::from_iter(
            imports
                .iter()
                .filter(|it| it.is_static)
                .map(|it| it.specifier.clone()),
        );
        let imports = imports.into_iter().map(|import| Import {
            is_static: statics.contains(&import.specifier),
            ..import
        });
        let unit = Box::leak(Box::new(Unit {
            code,
            positions: module.positions,
            imports: imports
                .map(|import| (import.specifier.clone(), import))
                .collect(),
        }));
        UNITS.with_borrow_mut(|units| units.insert(module.name, unit));
    }
    Ok(())
}

/// The bundler has parsed `code` as a whole, so it cannot close the function and run at once.
fn wrap(ctx: &Ctx<'_>, name: &str, code: &str) -> Result<Code> {
    let mut options = EvalOptions::default();
    options.strict = false;
    options.filename = Some(name.into());
    let function = format!(
        "(function (exports, require, module, __filename, __dirname) {{(function () {{{code}\n}}).call(this)}})"
    );
    let function: Function = ctx.eval_with_options(function, options)?;
    Ok(Code::Wrapper(Persistent::save(ctx, function)))
}

fn describe(ctx: &Ctx<'_>, error: Error, name: &str, positions: &[u32]) -> String {
    let Some(exception) = ctx.catch().into_exception() else {
        return format!("{name}: {error}");
    };
    let stack = exception.stack().unwrap_or_default();
    let frames = stack::frames(&stack, |path| (path == name).then_some(positions));
    let place = frames.first().map_or(name, |frame| stack::place(frame));
    let kind = exception.get::<_, String>("name").unwrap_or_default();
    format!(
        "{place}: {kind}: {}",
        exception.message().unwrap_or_default()
    )
}

/// Makes bytecode in a runtime of its own, because QuickJS loads a module's imports as it
/// compiles the module.
pub struct Compiler(Context);

impl Compiler {
    pub fn new() -> Self {
        let context = runtime::new_context();
        context.runtime().set_loader(Nothing, Nothing);
        Compiler(context)
    }

    pub fn compile(
        &self,
        name: &str,
        code: &str,
        positions: &[u32],
    ) -> std::result::Result<&'static [u8], String> {
        let options = WriteOptions {
            strip_source: true,
            ..WriteOptions::default()
        };
        self.0.with(|ctx| {
            let bytecode =
                Module::declare(ctx.clone(), name, code).and_then(|module| module.write(options));
            let bytecode = bytecode.map_err(|error| describe(&ctx, error, name, positions))?;
            Ok(&*bytecode.leak())
        })
    }
}

/// Makes every import an empty module.
struct Nothing;

impl Resolver for Nothing {
    fn resolve<'js>(
        &mut self,
        _: &Ctx<'js>,
        _: &str,
        _: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        Ok("/nothing".into())
    }
}

impl Loader for Nothing {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js>> {
        Module::declare(ctx.clone(), name, "")
    }
}

pub struct Modules;

impl Resolver for Modules {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        from: &str,
        specifier: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        if from == IMPORTER {
            return Ok(specifier.into());
        }
        let name = resolve(ctx.clone(), from.into(), specifier.into())?;
        let is_common_js = unit(&name).is_some_and(|unit| matches!(unit.code, Code::Wrapper(_)));
        match unit(from).and_then(|unit| unit.imports[specifier].names.as_ref()) {
            Some(names) if is_common_js || name == EMPTY => Ok(facades::with_names(&name, names)),
            _ => Ok(name),
        }
    }
}

impl Loader for Modules {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js>> {
        let Some(Code::Bytecode(bytecode)) = unit(name).map(|unit| &unit.code) else {
            return facades::load(ctx, name);
        };
        let module = load(ctx, bytecode)?;
        module.meta()?.set("url", format!("file:///{name}"))?;
        Ok(module)
    }
}

pub fn load<'js>(ctx: &Ctx<'js>, bytecode: &'static [u8]) -> Result<Module<'js>> {
    // SAFETY: This same engine wrote the bytecode, which outlives the runtime.
    unsafe { Module::load(ctx.clone(), bytecode) }
}

pub fn literal(ctx: &Ctx<'_>, text: &str) -> Result<String> {
    ctx.json_stringify(text)?.ok_or(Error::Unknown)?.to_string()
}

pub fn resolve(ctx: Ctx<'_>, from: String, specifier: String) -> Result<String> {
    let import = unit(&from).and_then(|unit| unit.imports.get(&specifier));
    let message = match import.map(|import| &import.target) {
        Some(Ok(name)) => return Ok(name.clone()),
        Some(Err(why)) => why.clone(),
        None => format!(
            "cannot import {specifier:?}: only a name that is written out in full can be imported"
        ),
    };
    let error = Exception::from_message(ctx, &message)?;
    error.set("code", "MODULE_NOT_FOUND")?;
    Err(error.throw())
}

pub fn wrapper<'js>(ctx: Ctx<'js>, name: String) -> Result<Option<Function<'js>>> {
    match unit(&name).map(|unit| &unit.code) {
        Some(Code::Wrapper(function)) => function.clone().restore(&ctx).map(Some),
        _ => Ok(None),
    }
}

/// Unlike `import()`, this runs the module before it returns, as `require` must.
pub fn evaluate<'js>(
    ctx: Ctx<'js>,
    name: String,
) -> Result<List<(Object<'js>, Option<Promise<'js>>)>> {
    if let Some(waiting) = facades::running()
        .into_iter()
        .find(|waiting| reaches(&name, waiting))
    {
        let message = format!("{name} cannot be required, because it is in a cycle with {waiting}");
        return Err(Exception::throw_message(&ctx, &message));
    }
    let code = format!("export * as module from {};", literal(&ctx, &name)?);
    let (importer, completion) = Module::declare(ctx, IMPORTER, code)?.eval()?;
    let is_done = completion.result::<()>().transpose()?.is_some();
    Ok(List((
        importer.get("module")?,
        (!is_done).then_some(completion),
    )))
}

/// Whether linking the module `from` would link the module `to`.
fn reaches(from: &str, to: &str) -> bool {
    let mut seen = BTreeSet::from([from]);
    let mut pending = vec![from];
    while let Some(name) = pending.pop() {
        let imports = unit(name)
            .into_iter()
            .flat_map(|unit| unit.imports.values());
        let targets = imports
            .filter(|import| import.is_static)
            .filter_map(|import| import.target.as_deref().ok());
        pending.extend(targets.filter(|target| seen.insert(target)));
    }
    seen.contains(to)
}

pub fn import_line(from: String, name: String) -> Option<u32> {
    let mut imports = unit(&from)?.imports.values();
    Some(
        imports
            .find(|import| import.target.as_ref() == Ok(&name))?
            .line,
    )
}

pub fn frames(stack: String) -> Vec<String> {
    stack::frames(&stack, |name| Some(&unit(name)?.positions))
}
