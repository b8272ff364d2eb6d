//! Packages of TypeScript: warm calls, and the wait after an edit.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use wasmtime::Result;
use witling::{Host, Package};

use crate::loading::{caller, succeed};
use crate::measure::{compare, wanted};
use crate::{answer, repository};

const EMPTY: &str = "export function run() {}";
const WITH_ZOD: &str = r#"
    import { tool } from "witling";
    import { z } from "zod";
    export const run = tool({ input: z.object({ city: z.string().default("Oslo") }), run() {} });
"#;

pub(crate) async fn call(package: &Package, tool: &str) {
    assert_eq!(answer(&package.call(tool, "{}").await), "null");
}

pub(crate) async fn run(host: &Host, dir: &Path) -> Result<()> {
    let dir = &dir.join("source");
    let libraries = repository().join("tests/libraries/node_modules");
    fs::create_dir_all(dir.join("realm/wasm"))?;
    symlink(&libraries, dir.join("node_modules"))?;
    let load = async |name: &str, text: &str| {
        fs::write(dir.join(name), text)?;
        wasmtime::error::Ok(host.load(dir.join(name)).await?)
    };

    let name = "TypeScript, empty / realm";
    if wanted(name) {
        fs::write(dir.join("realm/realm.yml"), "name: r")?;
        fs::write(dir.join("realm/wasm/handlers.js"), EMPTY)?;
        let realm = host.load(dir.join("realm")).await?;
        let empty = load("empty.ts", EMPTY).await?;
        compare(
            name,
            async || call(&empty, "run").await,
            async || call(&realm, "r.run").await,
        )
        .await;
    }
    let name = "TypeScript, zod / empty";
    if wanted(name) {
        let empty = load("empty.ts", EMPTY).await?;
        let zod = load("zod.ts", WITH_ZOD).await?;
        compare(
            name,
            async || call(&zod, "run").await,
            async || call(&empty, "run").await,
        )
        .await;
    }
    let name = "TypeScript, edit / esbuild and Node";
    if wanted(name) {
        edit(name, dir, &libraries.join(".bin/esbuild")).await?;
    }
    Ok(())
}

/// Each side saves a file that it has not seen, and then gets its answer in new processes.
async fn edit(name: &str, dir: &Path, esbuild: &Path) -> Result<()> {
    let (ours, theirs, bundle) = (
        dir.join("edited.ts"),
        dir.join("node.ts"),
        dir.join("node.mjs"),
    );
    // For Node, this is the least that does what our `tool` does.
    let shim = dir.join("witling.ts");
    fs::write(
        &shim,
        "export const tool = ({ input, run }) => (args) => run(input.parse(args));",
    )?;
    let mut witling = caller(&ours, "run");
    let mut esbuild = Command::new(esbuild);
    esbuild.arg(&theirs).args(["--bundle", "--format=esm"]);
    esbuild.arg(format!("--alias:witling={}", shim.display()));
    esbuild.arg(format!("--outfile={}", bundle.display()));

    let (mut our_edits, mut their_edits) = (0.., 0..);
    let mut with_witling = async || {
        fs::write(
            &ours,
            format!(
                "{WITH_ZOD} export const edit = {};",
                our_edits.next().unwrap()
            ),
        )
        .unwrap();
        succeed(&mut witling);
    };
    let with_node = async || {
        let edit = their_edits.next().unwrap();
        fs::write(
            &theirs,
            format!("{WITH_ZOD} export const edit = {edit}; console.log(run({{}}));"),
        )
        .unwrap();
        succeed(&mut esbuild);
        succeed(Command::new("node").arg(&bundle));
    };
    // The first call compiles the engine and starts zod, which no edit does again.
    with_witling().await;
    compare(name, with_witling, with_node).await;
    Ok(())
}
