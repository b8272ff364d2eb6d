//! Calls with a volume.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use serde_json::{Value, json};
use wasmtime::Result;
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::filesystem::FsPerms;
use witling::{Abi, Host, Source};

use crate::measure::{compare, wanted};
use crate::plain::{self, Plain};
use crate::{answer, guest_path};

const BLOCK: usize = 64 << 10;
const BLOCKS: usize = 8192;

pub(crate) async fn run(host: &Host, dir: &Path) -> Result<()> {
    subako(host, dir).await?;
    throughput(host, dir).await?;
    crowded(host).await
}

async fn subako(host: &Host, dir: &Path) -> Result<()> {
    let (engine, session) = (plain::engine()?, host.session("subako")?);
    for (name, guest, tool, args, expected) in [
        (
            "Rust Subako no-op / plain",
            "fixture-no-op.wasm",
            "nothing",
            "{}",
            "{}",
        ),
        (
            "Rust Subako greeting / plain",
            "subako-rust",
            "greet",
            r#"{"name":"you"}"#,
            "Hello, you!",
        ),
        (
            "Go Subako greeting / plain",
            "subako-go",
            "greet",
            r#"{"name":"you"}"#,
            "Hello, you!",
        ),
        (
            "Go Subako greeting, preinit / plain",
            "subako-go",
            "greet",
            r#"{"name":"you"}"#,
            "Hello, you!",
        ),
    ] {
        if !wanted(name) {
            continue;
        }
        let path = guest_path("any").with_file_name(guest);
        let (module, assets) = match path.is_dir() {
            true => (path.join("module.wasm"), path.join("assets")),
            false => (path.clone(), dir.into()),
        };
        let package = host
            .load(
                Source::path(path)
                    .abi(Abi::Subako)
                    .preinit(name.contains("preinit")),
            )
            .await?;
        let ours = async || {
            assert!(answer(&package.call(tool, args).session(&session).await).contains(expected))
        };

        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let params = json!({"name": tool, "arguments": args.parse::<Value>()?, "_meta": meta});
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let request: &str = format!("{request}\n").leak();
        let plain = Plain::with_wasi(&engine, &fs::read(module)?)?;
        let baseline = async || {
            let mut wasi = WasiCtxBuilder::new();
            wasi.arg(guest).allow_blocking_current_thread(true);
            wasi.preopened_dir(&assets, "/package", FsPerms::ReadOnly)
                .unwrap();
            wasi.preopened_dir(dir, "/volume/tmp", FsPerms::ReadWrite)
                .unwrap();
            let stdout = plain.command(wasi, request).await.unwrap();
            assert!(String::from_utf8_lossy(&stdout).contains(expected));
        };
        compare(name, ours, baseline).await;
    }
    Ok(())
}

/// Writes a new file of 512 MiB, reads it back, and deletes it.
async fn throughput(host: &Host, dir: &Path) -> Result<()> {
    let session = host.session("throughput")?;
    let script = json!([
        ["open", "f", "/volume/tmp/f", "wc"],
        ["fill", "f", BLOCK, BLOCKS],
        ["open", "f", "/volume/tmp/f", "r"],
        ["drain", "f", BLOCK],
        ["close", "f"],
        ["rm", "/volume/tmp/f"],
    ]);
    let native_loop = async || {
        let (path, mut block, mut total) = (dir.join("f"), vec![b'x'; BLOCK], 0);
        let mut file = File::create(&path).unwrap();
        (0..BLOCKS).for_each(|_| file.write_all(&block).unwrap());
        file = File::open(&path).unwrap();
        while let read @ 1.. = file.read(&mut block).unwrap() {
            total += read;
        }
        drop(file);
        fs::remove_file(path).unwrap();
        assert_eq!(total, BLOCK * BLOCKS);
    };
    let module = Source::path(guest_path("fixture-files-cli")).abi(Abi::Cli);
    let component = Source::path(guest_path("fixture-files-native"));
    for (name, source, args) in [
        (
            "512 MiB file, module",
            module,
            json!({"stdin": script.to_string()}),
        ),
        ("512 MiB file, component", component, script),
    ] {
        if wanted(name) {
            let package = host.load(source).await?;
            let ours = async || {
                let report = package
                    .call("run", args.to_string())
                    .session(&session)
                    .await;
                assert!(answer(&report).contains(&(BLOCK * BLOCKS).to_string()));
            };
            compare(name, ours, native_loop).await;
        }
    }
    Ok(())
}

/// The baseline is the same call on an empty volume.
async fn crowded(host: &Host) -> Result<()> {
    let name = "one write among 100,000 files";
    if !wanted(name) {
        return Ok(());
    }
    let package = host.load(guest_path("fixture-files-native")).await?;
    let run = async |session, script: &str| {
        let report = package.call("run", script).session(session).await;
        assert_eq!(answer(&report), r#"["ok"]"#);
    };
    let (crowded, empty) = (host.session("crowded")?, host.session("empty")?);
    run(&crowded, r#"[["touch", "/volume/tmp", 100000]]"#).await;
    let put = r#"[["put", "/volume/tmp/a", "text"]]"#;
    compare(
        name,
        async || run(&crowded, put).await,
        async || run(&empty, put).await,
    )
    .await;
    Ok(())
}
