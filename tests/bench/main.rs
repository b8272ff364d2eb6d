//! Times witling beside plain Wasmtime, Extism, Node and Python, and prints the ratios.
//!
//! Run `guests/build` first. An argument picks the rows whose names contain it.

mod calls;
mod code;
mod download;
mod files;
mod growth;
mod listing;
mod loading;
mod measure;
mod native;
mod peer;
mod plain;
mod python;
mod rivals;
mod serve;
mod server;
mod siege;
mod small;
mod typescript;

use std::path::{Path, PathBuf};

use witling::{Host, Outcome, Report};

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn python_dir() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("python")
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
    let args: Vec<_> = std::env::args().skip(1).collect();
    match &*args {
        [flag, port] if flag == native::FLAG => native::serve(port.parse()?),
        [flag, job, size] if flag == growth::FLAG => growth::job(job, size.parse()?),
        _ => measure_all(),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn measure_all() -> wasmtime::Result<()> {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    if std::env::args().any(|arg| arg == siege::NAME) {
        return siege::run(dir.path()).await;
    }
    let builder = Host::builder().state_dir(dir.path().join("state"));
    let builder = builder.ca_cert(loopback::AUTHORITY.save(dir.path()));
    let host = builder.python_dir(python_dir()).without_cache().build()?;
    assert!(host.is_pooled(), "this machine has no room for a pool");
    measure::heading();
    small::run(&host, dir.path()).await?;
    calls::run(&host).await?;
    files::run(&host, dir.path()).await?;
    download::run(&host, dir.path()).await?;
    loading::run(&host, dir.path()).await?;
    typescript::run(&host, dir.path()).await?;
    python::run(&host, dir.path()).await?;
    code::run(&host, dir.path()).await?;
    growth::run()?;
    listing::run(dir.path()).await?;
    serve::run(dir.path()).await?;
    rivals::run(&host, dir.path()).await
}
