//! From source to a program. An instance does this once, so it frees nothing.

use rquickjs::convert::List;
use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::module::WriteOptions;
use rquickjs::{Ctx, Module};

use crate::program::{PRELUDE, Program, Unit};
use crate::runtime::{self, Stop};
use crate::stack::Thrown;
use crate::{Built, File};

type Surveyed = List<(Vec<String>, Vec<List<(String, String)>>)>;

pub fn build(
    files: Vec<File>,
    namespace: &str,
    tools: Option<Vec<String>>,
) -> Result<Built, String> {
    let program: &Program<'_> = Box::leak(Box::new(Program {
        prelude: compile(
            PRELUDE,
            include_str!(concat!(env!("PRELUDES"), "/realm.js")),
            &[],
        )?,
        units: files.leak().iter().map(unit).collect(),
        routes: Vec::new(),
    }));
    let entry = program.units[0].path;
    let surveyed = runtime::run::<Surveyed>(program, "survey", ());
    let List((handlers, schedules)) = surveyed.map_err(|stop| match stop {
        Stop::Threw(thrown) => thrown.in_one_line(),
        Stop::Unsettled => format!("{entry}: {}", runtime::UNSETTLED),
    })?;
    if handlers.is_empty() {
        return Err(format!(
            "{entry} has no handlers; export a function, or call defineHandler"
        ));
    }

    let qualify = |name: &String| match name.contains('.') {
        true => name.clone(),
        false => format!("{namespace}.{name}"),
    };
    let tools = tools.unwrap_or_else(|| handlers.iter().map(qualify).collect());
    let routes = tools.iter().filter_map(|tool| {
        let names = [&**tool, tool.rsplit('.').next()?];
        let handler = names
            .into_iter()
            .find(|name| handlers.iter().any(|handler| handler == name));
        Some((&**tool, handler?))
    });
    let program = Program {
        routes: routes.collect(),
        ..program.clone()
    };
    Ok(Built {
        program: encode(&program),
        tools: program
            .routes
            .iter()
            .map(|(tool, _)| tool.to_string())
            .collect(),
        schedules: schedules.into_iter().map(|List(pair)| pair).collect(),
    })
}

fn unit(file: &'static File) -> Unit<'static> {
    let positions = file
        .code
        .as_ref()
        .map_or(&[][..], |(_, positions)| positions);
    let positions = encode(&positions).leak();
    let bytecode = file
        .code
        .as_ref()
        .map_err(String::clone)
        .and_then(|(text, _)| {
            let prefix = if file.path.ends_with(".json") {
                "export default "
            } else {
                ""
            };
            compile(&file.path, &format!("{prefix}{text}"), positions)
        });
    Unit {
        path: &file.path,
        bytecode: bytecode.map_err(|error| &*error.leak()),
        imports: file
            .imports
            .iter()
            .map(|(from, to)| (&**from, &**to))
            .collect(),
        positions,
    }
}

fn compile(path: &str, text: &str, positions: &[u8]) -> Result<&'static [u8], String> {
    let options = WriteOptions {
        strip_source: true,
        ..WriteOptions::default()
    };
    runtime::context(Nothing).with(|ctx| {
        let bytecode =
            Module::declare(ctx.clone(), path, text).and_then(|module| module.write(options));
        bytecode.map(|bytecode| &*bytecode.leak()).map_err(|error| {
            Thrown::catch(&ctx, error, |file| (file == path).then_some(positions)).in_one_line()
        })
    })
}

fn encode(value: &impl serde::Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("it has only lists of known length")
}

/// QuickJS loads a module's imports as it compiles it, but does not yet look into them.
#[derive(Clone, Copy)]
struct Nothing;

impl Resolver for Nothing {
    fn resolve<'js>(
        &mut self,
        _: &Ctx<'js>,
        _: &str,
        _: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<String> {
        Ok("/nothing".into())
    }
}

impl Loader for Nothing {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<Module<'js>> {
        Module::declare(ctx.clone(), name, "")
    }
}
