//! What can be made of a package besides a program: a description, a component for another
//! runtime, or an archive.

use std::sync::Arc;

use witling_adapters::typed::Bindings;
use witling_adapters::{Abi, Mode, Outline, Provenance, Signature, realm};

use super::prepare::{Code, Prepared, wasm};
use super::read::{Contents, Layout, Payload};
use super::worker::{self, Job};
use super::{Loader, Source};
use crate::policy::Needs;
use crate::run::Exports;
use crate::types::{Error, Schedule, Tool};
use crate::util::unblock;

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
    /// As in [`Package::manifest_digest`](crate::Package::manifest_digest).
    pub manifest_digest: Option<String>,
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
    /// What its manifest declares that it needs, if it does.
    pub needs: Option<Needs>,
}

/// A package with a WIT function for each tool, from [`Host::adapt_typed`](crate::Host::adapt_typed).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TypedComponent {
    /// The generated WIT package. A caller implements its world `client`.
    pub wit: String,
    /// As from [`Host::adapt`](crate::Host::adapt), and exporting that package's interfaces too.
    pub component: Vec<u8>,
    /// A line for each part of a schema that WIT cannot say, and which stays JSON text.
    pub fallbacks: Vec<String>,
}

impl Loader {
    /// The package as a component that needs no witling.
    pub(crate) async fn standalone(
        &self,
        prepared: &Prepared,
        mode: Mode,
    ) -> Result<Vec<u8>, Error> {
        let source = &prepared.source;
        if source.is_code() && mode == Mode::Reusable {
            return Err(source.refuse("it is built in, and can run only in witling"));
        }
        let component = match &prepared.code {
            Code::Wasm(module) => {
                let adapter = module
                    .adapter(mode)
                    .payload_limit(source.limits.payload() as u32);
                let adapted = self
                    .compiler
                    .workers
                    .task()
                    .run(Job::Adapt(adapter), module.wasm.clone())
                    .await;
                adapted.map_err(|failure| failure.into_error(source))?
            }
            Code::Script(script) => {
                let bytecode = script.bytecode.clone();
                let composed = unblock(move || realm::with_program(&bytecode)).await;
                composed.map_err(|error| source.error(error))?
            }
            Code::Source(built) => {
                let built = built.clone();
                let made = unblock(move || built.standalone()).await;
                made.map_err(|error| source.error(error))?
            }
        };
        let Some(tools) = prepared.declared_tools() else {
            return Ok(component);
        };
        let composed = unblock(move || realm::with_catalog(component, &signatures(&tools))).await;
        composed.map_err(|error| source.error(error))
    }

    pub(crate) async fn inspect(&self, prepared: Arc<Prepared>) -> Result<Inspection, Error> {
        let component = self.standalone(&prepared, Mode::OneCall).await?;
        unblock(move || {
            describe(&prepared, &component).map_err(|error| prepared.source.error(error))
        })
        .await
    }

    pub(crate) async fn pack(&self, source: Source) -> Result<Vec<u8>, Error> {
        let contents = self.read(&source).await?;
        if matches!(contents.payload, Payload::Wasm(_))
            && !matches!(contents.layout, Layout::Realm(_))
        {
            return unblock(move || source.pack_module(contents)).await;
        }
        let prepared = self.prepare(source, contents).await?;
        unblock(move || prepared.pack()).await
    }

    pub(crate) async fn typed(&self, prepared: Arc<Prepared>) -> Result<TypedComponent, Error> {
        let source = &prepared.source;
        let loaded = self.finish(prepared.clone(), false).await?;
        if let Exports::Functions(_) = loaded.program.exports {
            return Err(
                source.refuse("it has WIT types of its own, and no `dispatch` to put others over")
            );
        }
        let tools = self.tools(&loaded).await?.clone();
        if tools.is_empty() {
            return Err(source.refuse(
                "it lists no tools, and so has no schemas; a reactor or command gets them from a \
                 realm's dist/manifest.json",
            ));
        }
        let component = self.standalone(&prepared, Mode::Reusable).await?;
        let name = prepared.name.clone();
        let add_types = move || {
            let bindings = Bindings::new(&name, &signatures(&tools))?;
            Ok::<_, witling_adapters::Error>(TypedComponent {
                wit: bindings.wit()?,
                component: bindings.compose_over(component)?,
                fallbacks: bindings.fallbacks(),
            })
        };
        unblock(add_types)
            .await
            .map_err(|error| source.error(error))
    }
}

fn describe(prepared: &Prepared, component: &[u8]) -> Result<Inspection, witling_adapters::Error> {
    let mut interfaces = Outline::read(component)?.imports;
    interfaces.sort();
    let own = match &prepared.code {
        Code::Wasm(module) => Outline::read(&module.wasm)?,
        Code::Script(_) | Code::Source(_) => Outline::default(),
    };
    let imports = |prefix: &str| interfaces.iter().any(|name| name.starts_with(prefix));
    let built = prepared.built();
    Ok(Inspection {
        name: prepared.name.clone(),
        abi: prepared.abi(),
        digest: prepared.digest(),
        manifest_digest: prepared.pulled.manifest_digest.clone(),
        imports: own.imports,
        exports: own.exports,
        adapted_from: own.adapted_from,
        uses_gateway: built.map_or(imports("witling:tool/dispatch@"), |built| {
            built.uses_gateway
        }),
        uses_files: built.map_or(imports("wasi:filesystem/preopens@"), |built| {
            built.uses_files
        }),
        uses_network: built.map_or(imports("wasi:http/outgoing-handler@"), |built| {
            built.uses_network
        }),
        assets: prepared.layout.assets(),
        schedules: prepared.schedules(),
        needs: prepared
            .ceiling
            .as_ref()
            .map(|ceiling| ceiling.needs.clone()),
        interfaces,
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

impl Source {
    /// A bundle as a `.tar.gz`, once its module has been validated. The same files
    /// always give the same bytes. This blocks.
    ///
    /// # Errors
    ///
    /// Fails if the source is not a bundle, or if the bundle or its module is not valid. A package
    /// of source needs [`Host::pack`](crate::Host::pack).
    pub fn pack(&self) -> Result<Vec<u8>, Error> {
        self.pack_module(self.read_without_host()?)
    }

    fn pack_module(&self, contents: Contents) -> Result<Vec<u8>, Error> {
        if matches!(contents.payload, Payload::JavaScript(_) | Payload::Python)
            || contents.layout.realm().is_some()
        {
            return Err(self.refuse("it is source or a realm, which only `Host::pack` can pack"));
        }
        let (Layout::Bundle(bundle), Payload::Wasm(mut bytes)) =
            (&contents.layout, contents.payload)
        else {
            let only_bundles = "only a folder with subako-package.json or witling-package.json, a realm, or a file of source can be packed";
            return Err(self.refuse(only_bundles));
        };
        if wasm::is_text(&bytes) {
            let assembled = worker::assemble(&self.to_string(), &bytes);
            bytes = assembled
                .map_err(|failure| failure.into_error(self))?
                .into();
        }
        let outline = Outline::read(&bytes);
        let module = wasm::identify(
            self,
            &contents.name,
            &contents.layout,
            bytes,
            contents.sha256,
            outline,
        )?;
        module
            .adapter(Mode::OneCall)
            .adapt(&module.wasm)
            .map_err(|error| self.error(error))?;
        bundle.pack().map_err(|error| self.error(error))
    }
}
