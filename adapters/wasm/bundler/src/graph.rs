//! Gathers the modules that a package's main file reaches.
//!
//! A fault in one of the author's own files refuses the package. A fault in a library is thrown
//! when it is reached, because libraries try for what they can do without.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::fmt::Write;
use std::path::Path;

use serde_json::Value;
use witling_protocol::layer::{Import, Module};

use crate::resolve::{self, Resolver, Target};
use crate::scan::{Kind, Request, Scanned, scan};
use crate::sources::{self, Located};

pub fn is_library(name: &str) -> bool {
    name.split('/').any(|part| part == "node_modules")
}

pub struct Graph {
    resolver: Resolver,
    /// The files that have been found.
    files: HashMap<String, Located>,
    /// The files that are still to be read, each with the author's file that led to it.
    pending: VecDeque<(String, String)>,
    /// The source of the author's own files, whose types are read later.
    texts: HashMap<String, String>,
    pub modules: BTreeMap<String, Module>,
    pub links: BTreeMap<(String, String), String>,
    pub uses_files: bool,
    pub uses_gateway: bool,
}

impl Graph {
    pub fn new(resolver: Resolver) -> Self {
        Graph {
            resolver,
            files: HashMap::new(),
            pending: VecDeque::new(),
            texts: HashMap::new(),
            modules: BTreeMap::new(),
            links: BTreeMap::new(),
            uses_files: false,
            uses_gateway: false,
        }
    }

    /// Reads `main` and all that it reaches, and gives its name.
    pub fn gather(&mut self, root: &str, given: &str) -> Result<String, String> {
        let found = resolve::file(&Path::new(root).join(given));
        let main = self.add(found.map_err(|why| format!("{given}: {why}"))?, given);
        if main != given {
            return Err(format!(
                "{given} is a link; make {main} the package's `main`"
            ));
        }
        let mut types = Vec::new();
        let mut passed_on = HashSet::new();
        while let Some((name, origin)) = self.pending.pop_front() {
            let mut scanned = self.read(&name, &origin)?;
            types.extend(scanned.types.drain(..).map(|type_| (name.clone(), type_)));
            passed_on.extend(scanned.passed_on.drain(..));
            let imports = scanned
                .requests
                .iter()
                .map(|request| self.follow(&name, request, &origin));
            let module = Module {
                imports: imports.collect::<Result<_, _>>()?,
                name: name.clone(),
                is_common_js: scanned.is_common_js,
                code: scanned.code,
                positions: scanned.positions,
            };
            self.modules.insert(name, module);
        }
        // Nothing in `export { Line } from "./types"` tells that `Line` is a type, so that line
        // stays. The file that declared the type therefore exports `undefined` under its name.
        for (name, type_) in types
            .into_iter()
            .filter(|(_, type_)| passed_on.contains(type_))
        {
            let code = &mut self.modules.get_mut(&name).expect("it was read").code;
            _ = write!(
                code,
                "\nvar witling$type; export {{ witling$type as {} }};",
                Value::from(type_)
            );
        }
        Ok(main)
    }

    fn read(&mut self, name: &str, origin: &str) -> Result<Scanned, String> {
        let text = sources::take(name);
        if !is_library(name) {
            let text = text?;
            self.texts.insert(name.into(), text.clone());
            return scan(name, text, true);
        }
        let scanned = text.and_then(|text| scan(name, text, false));
        Ok(scanned.unwrap_or_else(|why| Scanned {
            code: format!(
                "throw new Error({});",
                Value::from(format!("{why} (reached from {origin})"))
            ),
            is_common_js: true,
            ..Scanned::default()
        }))
    }

    fn follow(&mut self, from: &str, request: &Request, origin: &str) -> Result<Import, String> {
        let Request {
            specifier,
            line,
            kind,
            names,
        } = request;
        let resolved = self
            .resolver
            .resolve(&self.files[from], specifier, *kind == Kind::Require);
        let why = |why| format!("{from}:{line}: cannot import {specifier:?}: {why}");
        let target = match resolved.map_err(why) {
            Ok(target) => Ok(self.add(target, if is_library(from) { origin } else { from })),
            Err(why) if is_library(from) => Err(format!("{why} (reached from {origin})")),
            Err(why) => return Err(why),
        };
        if let Ok(to) = &target {
            let takes = |wanted| {
                to == "witling"
                    && names
                        .as_ref()
                        .is_none_or(|names| names.iter().any(|it| it == wanted || it == "default"))
            };
            self.uses_files |= to.starts_with("node:fs") || takes("fs");
            self.uses_gateway |= takes("tools");
            self.links
                .insert((from.into(), specifier.clone()), to.clone());
        }
        Ok(Import {
            specifier: specifier.clone(),
            line: *line,
            names: names.clone(),
            is_static: *kind == Kind::Static,
            target,
        })
    }

    fn add(&mut self, target: Target, origin: &str) -> String {
        match target {
            Target::BuiltIn(name) => name,
            Target::File(file) => {
                let name = file.name.clone();
                if self.files.insert(name.clone(), file).is_none() {
                    self.pending.push_back((name.clone(), origin.into()));
                }
                name
            }
        }
    }

    /// The name of the author's own file that `specifier` stands for. The file may have only
    /// types, and so not be among the modules.
    pub fn own_file(&mut self, from: &str, specifier: &str) -> Option<String> {
        let Ok(Target::File(file)) = self.resolver.resolve(&self.files[from], specifier, false)
        else {
            return None;
        };
        let name = Some(file.name.clone()).filter(|name| !is_library(name))?;
        if self.files.insert(name.clone(), file).is_none() {
            self.texts.insert(name.clone(), sources::take(&name).ok()?);
        }
        self.links
            .insert((from.into(), specifier.into()), name.clone());
        Some(name)
    }

    pub fn text(&self, name: &str) -> &str {
        self.texts.get(name).map_or("", String::as_str)
    }
}
