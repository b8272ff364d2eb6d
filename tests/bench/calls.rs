//! Real compilers' modules, beside a plain preview 1 embedding.

use std::fs;

use wasmtime::{Engine, Result};
use wasmtime_wasi::WasiCtxBuilder;
use witling::{Host, Package, Source};

use crate::measure::{compare, wanted};
use crate::plain::{self, Plain};
use crate::{answer, guest_path};

const REQUEST: &str = "{\"function\":\"t.echo\",\"args\":{}}\n";

async fn echo(package: &Package) {
    assert_eq!(answer(&package.call("t.echo", "{}").await), "{}");
}

pub(crate) async fn run(host: &Host) -> Result<()> {
    let engine = plain::engine()?;
    busy(host, &engine).await?;
    for (name, guest) in [
        ("Rust command / plain", "command-rust"),
        ("Go command / plain", "command-go"),
        ("Go command, preinit / plain", "command-go"),
        ("Go reactor / plain", "reactor-go"),
        ("Go reactor, preinit / plain", "reactor-go"),
    ] {
        if !wanted(name) {
            continue;
        }
        let source = Source::path(guest_path(guest));
        let package = host
            .load(if name.contains("preinit") {
                source.preinit(true)
            } else {
                source
            })
            .await?;
        let plain = Plain::with_wasi(&engine, &fs::read(guest_path(guest))?)?;
        let baseline = async || {
            let mut wasi = WasiCtxBuilder::new();
            let output = match guest.starts_with("reactor") {
                true => plain.reactor(wasi.build_p1(), "t.echo", "{}").await,
                false => plain.command(wasi, REQUEST).await,
            };
            assert!(
                output
                    .unwrap()
                    .trim_ascii_end()
                    .ends_with(br#"{"result":{}}"#)
            );
        };
        compare(name, async || echo(&package).await, baseline).await;
    }
    Ok(())
}

/// Where a function starts within a cache line changes this guest's time by up to a
/// tenth, and adapting moves its functions. So both sides run it in eight layouts.
async fn busy(host: &Host, engine: &Engine) -> Result<()> {
    let name = "CPU-heavy command / plain";
    if !wanted(name) {
        return Ok(());
    }
    let text = wasmprinter::print_file(guest_path("fixture-busy")).unwrap();
    let (mut packages, mut plains) = (Vec::new(), Vec::new());
    for padding in 0..8 {
        let body = "(drop (memory.grow (i32.const 0)))".repeat(padding);
        let wasm =
            wat::parse_str(text.replacen("\n  (func ", &format!("(func {body}) (func "), 1))?;
        plains.push(Plain::with_wasi(engine, &wasm)?);
        packages.push(host.load(Source::bytes("busy", wasm)).await?);
    }
    let ours = async || {
        for package in &packages {
            echo(package).await;
        }
    };
    let baseline = async || {
        for plain in &plains {
            let output = plain.command(WasiCtxBuilder::new(), REQUEST).await.unwrap();
            assert!(output.ends_with(b"{\"result\":{}}\n"));
        }
    };
    compare(name, ours, baseline).await;
    Ok(())
}
