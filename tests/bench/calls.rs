//! Real compilers' modules, beside a plain preview 1 embedding.

use std::fs;

use wasmtime::Result;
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
    for (name, guest) in [
        ("CPU-heavy command / plain", "fixture-busy"),
        ("Rust command / plain", "command-rust"),
        ("Go command / plain", "command-go"),
        ("Go reactor / plain", "reactor-go"),
        ("Go reactor, preinit / plain", "reactor-go"),
    ] {
        if !wanted(name) {
            continue;
        }
        let source = Source::path(guest_path(guest));
        let package =
            host.load(if name.contains("preinit") { source.preinit(true) } else { source }).await?;
        let plain = Plain::with_wasi(&engine, &fs::read(guest_path(guest))?)?;
        let baseline = async || {
            let mut wasi = WasiCtxBuilder::new();
            let output = match guest.starts_with("reactor") {
                true => plain.reactor(wasi.build_p1(), "t.echo", "{}").await,
                false => plain.command(wasi, REQUEST).await,
            };
            assert!(output.unwrap().trim_ascii_end().ends_with(br#"{"result":{}}"#));
        };
        compare(name, async || echo(&package).await, baseline).await;
    }
    Ok(())
}
