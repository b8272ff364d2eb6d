//! Cold and warm starts, adapting, and realms.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use wasm_encoder::{CodeSection, FunctionSection, Module, RawSection};
use wasmparser::{Parser, Payload};
use wasmtime::component::Component;
use wasmtime::{Config, Engine, Result};
use witling::Host;
use witling_adapters::{Adapter, Mode};

use crate::measure::{compare, median, row, time, wanted};
use crate::{answer, guest_path};

/// The Go command, with `copies` of its functions.
pub(crate) fn go_module(copies: usize) -> Result<Vec<u8>> {
    let (wasm, mut module) = (fs::read(guest_path("command-go"))?, Module::new());
    let payloads = || Parser::new(0).parse_all(&wasm).flatten();
    let bodies = Vec::from_iter(payloads().filter_map(|payload| match payload {
        Payload::CodeSectionEntry(body) => Some(body.as_bytes()),
        _ => None,
    }));
    for payload in payloads() {
        if let Payload::FunctionSection(types) = payload {
            let mut section = FunctionSection::new();
            for type_ in (0..copies).flat_map(|_| types.clone()) {
                section.function(type_?);
            }
            module.section(&section);
        } else if let Payload::CodeSectionStart { .. } = payload {
            let mut section = CodeSection::new();
            for body in (0..copies).flat_map(|_| &bodies) {
                section.raw(body);
            }
            module.section(&section);
        } else if let Some((id, range)) = payload.as_section() {
            module.section(&RawSection {
                id,
                data: &wasm[range],
            });
        }
    }
    Ok(module.finish())
}

pub(crate) fn succeed(command: &mut Command) -> Duration {
    let start = Instant::now();
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    start.elapsed()
}

/// `witling call`, with a cache that starts empty.
pub(crate) fn caller(package: &Path, tool: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_witling"));
    command.env("WITLING_CACHE_DIR", package.with_extension("cache"));
    command.env("WITLING_STATE_DIR", package.with_extension("state"));
    command.env("WITLING_PYTHON_DIR", crate::python_dir());
    command.arg("call").arg(package).arg(tool);
    command
}

pub(crate) async fn run(host: &Host, dir: &Path) -> Result<()> {
    for (name, copies, least) in [("Go command", 1, 0), ("30 MB module", 14, 30_000_000)] {
        let (path, warm_row) = (
            dir.join(format!("{copies}.wasm")),
            format!("{name}, warm / cold"),
        );
        if wanted(&warm_row) {
            let module = go_module(copies)?;
            assert!(module.len() >= least);
            fs::write(&path, module)?;
            let mut call = caller(&path, "t.echo");
            let cold = succeed(&mut call);
            row(
                &warm_row,
                median((0..9).map(|_| succeed(&mut call)).collect()),
                cold,
            );
        }
    }
    if wanted("adapting / compiling") {
        let (wasm, engine) = (
            go_module(1)?,
            Engine::new(Config::new().epoch_interruption(true))?,
        );
        let adapt = || Adapter::new().mode(Mode::OneCall).adapt(&wasm).unwrap();
        let component = adapt();
        let compiling = time(|| Component::new(&engine, &component).unwrap());
        row(
            "adapting / compiling",
            median((0..9).map(|_| time(adapt)).collect()),
            compiling,
        );
    }
    for extension in ["js", "ts"] {
        realm(host, &dir.join(extension), extension).await?;
    }
    Ok(())
}

/// 25 KB of functions, of which the handler runs one.
fn handlers() -> String {
    let mut text = String::new();
    for n in 0..163 {
        _ = writeln!(
            text,
            "function step{n}(order) {{\n  const total = order.lines.reduce((sum, line) => sum + line * {n}, 0);\n  return {{ label: `step {n}: ${{total}}`, total }};\n}}"
        );
    }
    let steps = Vec::from_iter((0..163).map(|n| format!("step{n}"))).join(",");
    text + &format!("export function run() {{ return [{steps}][7]({{ lines: [1, 2] }}).total; }}\n")
}

async fn realm(host: &Host, dir: &Path, extension: &str) -> Result<()> {
    let file = dir.join(format!("wasm/handlers.{extension}"));
    fs::create_dir_all(dir.join("wasm"))?;
    fs::write(dir.join("realm.yml"), "name: r")?;
    fs::write(&file, handlers())?;
    assert!(handlers().len() >= 25_000);

    let name = format!("{extension} realm, edited / cold");
    if wanted(&name) {
        let mut call = caller(dir, "r.run");
        let cold = succeed(&mut call);
        let edit = |n| {
            fs::write(&file, format!("{}// {n}", handlers())).unwrap();
            succeed(&mut call)
        };
        row(&name, median((0..9).map(edit).collect()), cold);
    }
    let name = format!("{extension} realm, warm / Node");
    if wanted(&name) {
        let (package, script) = (host.load(dir).await?, dir.join("node.mjs"));
        fs::write(
            &script,
            handlers() + "console.log(JSON.stringify(run({})));",
        )?;
        let ours = async || assert_eq!(answer(&package.call("r.run", "{}").await), "21");
        compare(&name, ours, async || {
            _ = succeed(Command::new("node").arg(&script))
        })
        .await;
    }
    Ok(())
}
