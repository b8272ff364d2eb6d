//! Realm folders.

mod building;
mod habits;
mod manifests;
mod scripts;

use serde_json::{Value, json};
use witling::{Package, Report};

use crate::support::cli::Cli;
use crate::support::{any_tool, echo, load, load_error};

const JS: &str = "wasm/handlers.js";
const TS: &str = "wasm/handlers.ts";
const MANIFEST: &str = "dist/manifest.json";

/// The folder `realm`, which is named `my-realm`.
pub(crate) struct Realm(pub(crate) Cli);

impl Realm {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let realm = Realm(Cli::new());
        realm.write("realm.yml", "name: my-realm\n");
        for (path, text) in files {
            realm.write(path, text);
        }
        realm
    }

    /// Its module answers any call with the arguments, which it logs.
    pub(crate) fn echoing(entries: &[(&str, Value, Value)]) -> Self {
        let module = include_str!("../../fixtures/echo.wat");
        Realm::new(&[
            ("dist/handlers.wasm", module),
            (MANIFEST, &manifest(entries)),
        ])
    }

    fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        self.0.write(&format!("realm/{path}"), contents);
    }

    pub(crate) fn path(&self) -> std::path::PathBuf {
        self.0.path("realm")
    }

    async fn load(&self) -> Package {
        load(self.path()).await
    }

    /// Without the folder's path.
    async fn error(&self) -> String {
        let error = load_error(self.path()).await;
        error.split_once("realm: ").unwrap().1.into()
    }
}

/// Each entry is a name in the namespace `t`, and its two schemas.
fn manifest(entries: &[(&str, Value, Value)]) -> String {
    let entry = |(name, input, output): &(&str, Value, Value)| json!({"namespace": "t", "name": name, "description": "Does it.", "inputSchema": input, "outputSchema": output});
    json!({"version": 1, "entries": Vec::from_iter(entries.iter().map(entry))}).to_string()
}

async fn call(package: &Package, handler: &str, args: &str) -> Report {
    let call = package.call(format!("my_realm.{handler}"), args);
    call.grant(any_tool()).gateway(echo).await
}

async fn names(package: &Package) -> Vec<&str> {
    package
        .tools()
        .await
        .unwrap()
        .iter()
        .map(|tool| &*tool.name)
        .collect()
}
