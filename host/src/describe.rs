//! What a host can say of a package, or make of it, besides calling it.

use tokio::runtime::Handle;
use witling_adapters::typed::Bindings;
use witling_adapters::{Mode, Outline, Signature, realm};

use crate::realm::Script;
use crate::source::Code;
use crate::{Abi, Error, Host, Package, Provenance, Schedule, Source, Tool};

/// What a package is, and what it would need.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Inspection {
    /// The name that it would be loaded under.
    pub name: String,
    /// How it is called.
    pub abi: Abi,
    /// As in [`Package::digest`](crate::Package::digest).
    pub digest: String,
    /// What the file itself imports.
    pub imports: Vec<String>,
    /// What the file itself exports.
    pub exports: Vec<String>,
    /// The interfaces that it imports as a component, adapted if need be.
    pub interfaces: Vec<String>,
    /// The modules that a component says it was adapted from.
    pub adapted_from: Vec<Provenance>,
    /// Whether it can call the gateway, for which it needs tools granted.
    pub uses_gateway: bool,
    /// Whether it can open files, and so has use for a data area and skills.
    pub uses_files: bool,
    /// Whether it can make HTTP requests, for which it needs hosts granted.
    pub uses_network: bool,
    /// How many files it has under `/package`.
    pub assets: usize,
    /// When a realm would like its handlers run, which is left to the embedder.
    pub schedules: Vec<Schedule>,
}

/// A package with a WIT function for each tool, from [`Host::adapt_typed`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TypedComponent {
    /// The generated WIT package. A caller implements its world `client`.
    pub wit: String,
    /// As from [`Host::adapt`], and exporting that package's interfaces too.
    pub component: Vec<u8>,
    /// A line for each part of a schema that WIT cannot say, and which stays JSON text.
    pub fallbacks: Vec<String>,
}

impl Host {
    /// Validates and describes a package. Only a realm's source is compiled for this.
    pub async fn inspect(&self, source: impl Into<Source>) -> Result<Inspection, Error> {
        self.with_code(source.into(), inspect).await
    }

    /// A package as a component that needs no witling, and that can be called many
    /// times in one instance.
    pub async fn adapt(&self, source: impl Into<Source>) -> Result<Vec<u8>, Error> {
        let adapt = |host: &Host, code: &Code<'_>| {
            component(code, Script::of(host, code)?.as_ref(), Mode::Reusable)
        };
        self.with_code(source.into(), adapt).await
    }

    /// Gives a package WIT types, made from its tools' schemas. It is loaded, to list them.
    pub async fn adapt_typed(&self, source: impl Into<Source>) -> Result<TypedComponent, Error> {
        self.with_code(source.into(), typed).await
    }
}

fn component(code: &Code<'_>, script: Option<&Script>, mode: Mode) -> Result<Vec<u8>, Error> {
    let failed = |error| code.source.error(error);
    let component = match script {
        Some(script) => realm::with_program(&script.program).map_err(failed)?,
        None => code.component(mode)?.into_owned(),
    };
    match code.realm().and_then(|realm| realm.tools(script)) {
        Some(tools) => realm::with_catalog(component, &signatures(&tools)).map_err(failed),
        None => Ok(component),
    }
}

fn inspect(host: &Host, code: &Code<'_>) -> Result<Inspection, Error> {
    let script = Script::of(host, code)?;
    let outline = |wasm: &[u8]| Outline::read(wasm).map_err(|error| code.source.error(error));
    let mut interfaces = outline(&component(code, script.as_ref(), Mode::OneCall)?)?.imports;
    interfaces.sort();
    let own = if script.is_some() { Outline::default() } else { outline(&code.wasm)? };
    let imports = |prefix: &str| interfaces.iter().any(|name| name.starts_with(prefix));
    Ok(Inspection {
        name: code.name.clone(),
        abi: code.abi,
        digest: format!("sha256:{}", code.sha256),
        imports: own.imports,
        exports: own.exports,
        adapted_from: own.adapted_from,
        uses_gateway: imports("witling:tool/dispatch@"),
        uses_files: imports("wasi:filesystem/preopens@"),
        uses_network: imports("wasi:http/outgoing-handler@"),
        assets: code.assets(),
        schedules: code.realm().map(|realm| realm.schedules(script.as_ref())).unwrap_or_default(),
        interfaces,
    })
}

fn typed(host: &Host, code: &Code<'_>) -> Result<TypedComponent, Error> {
    let package = Package::load(host, code)?;
    if !package.0.linked.has_dispatch() {
        return Err(code
            .source
            .error("it has WIT types of its own, and no `dispatch` to put others over"));
    }
    let tools = Handle::current().block_on(package.tools())?;
    if tools.is_empty() {
        let remedy = "a reactor or command gets them from a realm's dist/manifest.json";
        return Err(code
            .source
            .error(format!("it lists no tools, and so has no schemas; {remedy}")));
    }
    let failed = |error| code.source.error(error);
    let bindings = Bindings::new(&code.name, &signatures(tools)).map_err(failed)?;
    let component = component(code, package.0.script.as_ref(), Mode::Reusable)?;
    Ok(TypedComponent {
        wit: bindings.wit().map_err(failed)?,
        component: bindings.compose_over(component).map_err(failed)?,
        fallbacks: bindings.fallbacks(),
    })
}

fn signatures(tools: &[Tool]) -> Vec<Signature<'_>> {
    let signatures = tools.iter().map(|tool| Signature {
        name: &tool.name,
        description: &tool.description,
        input: tool.input_schema.as_str(),
        output: tool.output_schema.as_ref().map(|schema| schema.as_str()),
    });
    signatures.collect()
}
