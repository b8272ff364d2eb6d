//! The least that a guest can do, beside a bare core module and an Extism plugin.

use std::path::Path;
use std::time::{Duration, Instant};

use wasmtime::Result;
use wasmtime_wasi::WasiCtxBuilder;
use witling::{GatewayRequest, Grant, Host, Package, Source};

use crate::answer;
use crate::measure::{compare, wanted};
use crate::peer::Peer;
use crate::plain::{self, Plain};

const RESPONSE: &[u8] = br#"{"result":{}}"#;

const NO_OP: &str = r#"(module
  (memory (export "memory") 1)
  (data (i32.const 0) "{\"result\":{}}")
  (func (export "embabel_alloc") (param i32) (result i32) (i32.const 64))
  (func (export "embabel_dispatch") (param i32 i32 i32 i32) (result i64) (i64.const 13)))"#;

/// Its arguments arrive inside an envelope, so it copies nothing.
pub(crate) const ECHO: &str = r#"(module
  (memory (export "memory") 17)
  (data (i32.const 0) "{\"result\":")
  (func (export "embabel_alloc") (param i32) (result i32) (i32.const 10))
  (func (export "embabel_dispatch") (param i32 i32 i32) (param $len i32) (result i64)
    (i32.store8 offset=10 (local.get $len) (i32.const 0x7d))
    (i64.extend_i32_u (i32.add (local.get $len) (i32.const 11)))))"#;

const RELAY: &str = r#"(module
  (import "embabel" "call" (func $call (param i32 i32) (result i64)))
  (memory (export "memory") 1)
  (data (i32.const 0) "{\"tool\":\"t_get\",\"args\":{}}")
  (func (export "embabel_alloc") (param i32) (result i32) (i32.const 64))
  (func (export "embabel_dispatch") (param i32 i32 i32 i32) (result i64)
    (call $call (i32.const 0) (i32.const 26))))"#;

const COMMAND: &str = r#"(module
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "\10\00\00\00\1e\00\00\00")
  (data (i32.const 16) "\00embabel:result\00{\"result\":{}}\n")
  (func (export "_start") (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))"#;

/// The same for Extism. Its echo also copies nothing.
const PLUGIN: &str = r#"(module
  (import "extism:host/env" "input_offset" (func $input (result i64)))
  (import "extism:host/env" "input_length" (func $length (result i64)))
  (import "extism:host/env" "output_set" (func $output (param i64 i64)))
  (import "extism:host/user" "gateway" (func $gateway (param i64) (result i64)))
  (memory (export "memory") 1)
  (func (export "no-op") (result i32) (i32.const 0))
  (func (export "echo") (result i32) (call $output (call $input) (call $length)) (i32.const 0))
  (func (export "relay") (result i32) (call $output (call $gateway (call $input)) (call $length)) (i32.const 0)))"#;

pub(crate) async fn run(host: &Host, dir: &Path) -> Result<()> {
    let string = |len: usize| format!("\"{}\"", "x".repeat(len - 2));
    let engine = plain::engine()?;
    for (name, wat, args, plugin) in [
        ("no-op", NO_OP, "{}".into(), (PLUGIN, "no-op")),
        ("1 KiB echo", ECHO, string(1 << 10), (PLUGIN, "echo")),
        ("512 KiB echo", ECHO, string(512 << 10), (PLUGIN, "echo")),
        ("gateway call", RELAY, "{}".into(), (PLUGIN, "relay")),
        ("command", COMMAND, "{}".into(), (COMMAND, "_start")),
    ] {
        let package = host.load(Source::bytes(name, wat)).await?;
        let grant = Grant::new().allow_tools("*");
        let ours = async || {
            let mut call = package.call("t.echo", &*args);
            if wat == RELAY {
                call = call
                    .grant(grant.clone())
                    .gateway(async |request: GatewayRequest| request.args().clone());
            }
            assert_eq!(answer(&call.await).len(), args.len());
        };
        let (row, wasm) = (format!("{name} / bare"), wat::parse_str(wat)?);
        if wanted(&row) && wat == COMMAND {
            let plain = Plain::with_wasi(&engine, &wasm)?;
            let bare = async || {
                assert_eq!(
                    plain
                        .command(WasiCtxBuilder::new(), "")
                        .await
                        .unwrap()
                        .len(),
                    30
                )
            };
            compare(&row, &ours, bare).await;
        } else if wanted(&row) {
            let plain = Plain::bare(&engine, &wasm)?;
            let bare = async || {
                assert_eq!(
                    plain.reactor((), "t.echo", &args).await.unwrap().len(),
                    args.len() + 11
                )
            };
            compare(&row, &ours, bare).await;
        }
        let row = format!("{name} / Extism");
        if wanted(&row) {
            let output = if wat == ECHO || wat == RELAY {
                args.len()
            } else {
                0
            };
            compare(&row, &ours, Peer::extism(dir, plugin, args.len(), output)?).await;
        }
    }
    if wanted("two cores") {
        let plain = Plain::bare(&engine, &wat::parse_str(NO_OP)?)?;
        scaling(&host.load(Source::bytes("no-op", NO_OP)).await?, &plain);
    }
    Ok(())
}

/// How many more calls two threads make than one.
fn scaling(package: &Package, plain: &Plain<()>) {
    let ours = async || assert_eq!(answer(&package.call("t.echo", "{}").await), "{}");
    let bare = async || assert_eq!(plain.reactor((), "t.echo", "{}").await.unwrap(), RESPONSE);
    let mut gains = [Vec::new(), Vec::new()];
    for _ in 0..15 {
        gains[0].push(calls(2, &ours) / calls(1, &ours));
        gains[1].push(calls(2, &bare) / calls(1, &bare));
    }
    let [ours, bare] = gains.map(|mut gains| {
        gains.sort_by(f64::total_cmp);
        gains[gains.len() / 2]
    });
    println!(
        "{:36} {ours:>9.2}x {bare:>9.2}x {:>7.3}",
        "gain from two cores / bare",
        ours / bare
    );
}

fn calls(threads: usize, call: &(impl AsyncFn() + Sync)) -> f64 {
    let work = || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        runtime.block_on(async {
            let (end, mut count) = (Instant::now() + Duration::from_millis(200), 0.0);
            while Instant::now() < end {
                call().await;
                count += 1.0;
            }
            count
        })
    };
    std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..threads).map(|_| scope.spawn(work)));
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .sum()
    })
}
