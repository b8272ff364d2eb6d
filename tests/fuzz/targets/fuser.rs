//! Any valid reactor or command adapts, in either mode, to a valid component.
#![no_main]

use arbitrary::Unstructured;
use wasmparser::{Validator, WasmFeatures};
use witling_adapters::{Adapter, Error, Mode};

const IMPORTS: &str = r#"(module
  (import "wasi_snapshot_preview1" "fd_write" (func (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func (param i32)))
  (import "env" "seed" (func (result f64))))"#;

const COMMAND: &str = r#"(module (memory (export "memory") 1) (func (export "_start")))"#;

const REACTOR: &str = r#"(module (memory (export "memory") 1)
  (func (export "embabel_alloc") (param i32) (result i32) unreachable)
  (func (export "embabel_dispatch") (param i32 i32 i32 i32) (result i64) unreachable))"#;

libfuzzer_sys::fuzz_target!(|input: (bool, bool, &[u8])| {
    let (is_reactor, is_reusable, bytes) = input;
    let adapter = Adapter::new().mode(if is_reusable {
        Mode::Reusable
    } else {
        Mode::OneCall
    });
    _ = adapter.adapt(&[b"\0asm\x01\0\0\0", bytes].concat());

    let config = wasm_smith::Config {
        available_imports: Some(wat::parse_str(IMPORTS).unwrap()),
        exports: Some(wat::parse_str(if is_reactor { REACTOR } else { COMMAND }).unwrap()),
        max_memories: 3,
        max_tables: 3,
        custom_descriptors_enabled: false,
        threads_enabled: false,
        wide_arithmetic_enabled: false,
        ..Default::default()
    };
    let Ok(module) = wasm_smith::Module::new(config, &mut Unstructured::new(bytes)) else {
        return;
    };
    match adapter.adapt(&module.to_bytes()) {
        Ok(component) => {
            Validator::new_with_features(WasmFeatures::all())
                .validate_all(&component)
                .unwrap();
        }
        Err(Error::TooLarge(_)) => {}
        Err(error) => panic!("{error}"),
    }
});
