//! Any valid command adapts, in both modes, to a valid component.
#![no_main]

use arbitrary::Unstructured;
use wasmparser::{Validator, WasmFeatures};
use witling_adapters::{Adapter, Error, Mode};

/// `(module (memory (export "memory") 1) (func (export "_start")))`
const EXPORTS: &[u8] =
    b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0\x03\x02\x01\0\x05\x03\x01\0\x01\x07\x13\x02\x06memory\x02\0\x06_start\0\0\x0a\x04\x01\x02\0\x0b";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = Adapter::new().adapt(&[b"\0asm\x01\0\0\0", bytes].concat());

    let config = wasm_smith::Config {
        exports: Some(EXPORTS.into()),
        max_imports: 0,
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
    for mode in [Mode::OneCall, Mode::Reusable] {
        match Adapter::new().mode(mode).adapt(&module.to_bytes()) {
            Ok(component) => {
                _ = Validator::new_with_features(WasmFeatures::all())
                    .validate_all(&component)
                    .unwrap()
            }
            Err(Error::TooLarge(_)) => {}
            Err(error) => panic!("{error}"),
        }
    }
});
