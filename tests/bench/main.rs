//! Times witling beside plain Wasmtime, and prints the ratios.
//!
//! Run `guests/build` first. An argument picks the rows whose names contain it.

mod calls;
mod measure;
mod plain;

use std::path::{Path, PathBuf};

use witling::Host;

fn guest_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../target/guests/{name}.wasm"))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> wasmtime::Result<()> {
    let host = Host::builder().without_cache().build()?;
    assert!(host.is_pooled(), "this machine has no room for a pool");
    measure::heading();
    calls::run(&host).await
}
