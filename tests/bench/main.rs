//! Times witling beside plain Wasmtime, and prints the ratios.
//!
//! Run `guests/build` first. An argument picks the rows whose names contain it.

mod calls;
mod download;
mod files;
mod measure;
mod native;
mod plain;
mod serve;
#[path = "../e2e/support/server.rs"]
mod server;

use std::path::{Path, PathBuf};

use witling::{Host, Outcome, Report};

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn guest_path(name: &str) -> PathBuf {
    repository().join(format!("target/guests/{name}.wasm"))
}

fn answer(report: &Report) -> &str {
    match &report.outcome {
        Outcome::Ok(answer) => answer.value.as_str(),
        other => panic!("{other}"),
    }
}

fn main() -> wasmtime::Result<()> {
    match std::env::args()
        .skip_while(|arg| arg != native::FLAG)
        .nth(1)
    {
        Some(port) => native::serve(port.parse()?),
        None => measure_all(),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn measure_all() -> wasmtime::Result<()> {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let builder = Host::builder().state_dir(dir.path().join("state"));
    let builder = builder.ca_cert(server::AUTHORITY.save(dir.path()));
    let host = builder.without_cache().build()?;
    assert!(host.is_pooled(), "this machine has no room for a pool");
    measure::heading();
    calls::run(&host).await?;
    files::run(&host, dir.path()).await?;
    download::run(&host, dir.path()).await?;
    serve::run(dir.path()).await
}
