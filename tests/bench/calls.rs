//! A fresh instance, one small call, and teardown.

use std::fs;

use wasmtime::Result;
use wasmtime_wasi::WasiCtxBuilder;
use witling::{Host, Package, Source};

use crate::measure::{compare, wanted};
use crate::plain::{self, Plain};
use crate::{answer, guest_path};

const NO_OP: &str = r#"(module
  (memory (export "memory") 1)
  (data (i32.const 0) "{\"result\":{}}")
  (func (export "embabel_alloc") (param i32) (result i32) (i32.const 64))
  (func (export "embabel_dispatch") (param i32 i32 i32 i32) (result i64) (i64.const 13)))"#;

const RESPONSE: &[u8] = br#"{"result":{}}"#;

async fn echo(package: &Package) {
    assert_eq!(answer(&package.call("t.echo", "{}").await), "{}");
}

pub(crate) async fn run(host: &Host) -> Result<()> {
    let engine = plain::engine()?;
    if wanted("no-op reactor") {
        let package = host.load(Source::bytes("no-op", NO_OP)).await?;
        let plain = Plain::bare(&engine, &wat::parse_str(NO_OP)?)?;
        let baseline =
            async || assert_eq!(plain.reactor((), "t.echo", "{}").await.unwrap(), RESPONSE);
        compare("no-op reactor", async || echo(&package).await, baseline).await;
    }

    let guests = ["reactor-go", "command-go", "command-rust"];
    for name in guests.into_iter().filter(|name| wanted(name)) {
        let package = host.load(guest_path(name)).await?;
        let plain = Plain::with_wasi(&engine, &fs::read(guest_path(name))?)?;
        let baseline = async || {
            let mut wasi = WasiCtxBuilder::new();
            let output = match name.starts_with("reactor") {
                true => plain.reactor(wasi.build_p1(), "t.echo", "{}").await,
                false => {
                    plain
                        .command(wasi, "{\"function\":\"t.echo\",\"args\":{}}\n")
                        .await
                }
            };
            assert!(output.unwrap().trim_ascii_end().ends_with(RESPONSE));
        };
        compare(name, async || echo(&package).await, baseline).await;
    }
    Ok(())
}
