//! `witling setup`.

use clap::{Args, ValueEnum};
use serde_json::json;

use crate::output::{self, Output, escape};
use crate::{Result, load};

#[derive(Args)]
pub(crate) struct SetupArgs {
    /// The language whose interpreter to install
    language: Language,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    /// CPython, which this makes with the machine's pip or uv
    Python,
}

pub(crate) async fn setup(
    SetupArgs {
        language: Language::Python,
    }: &SetupArgs,
    output: Output,
) -> Result {
    let host = load::host(load::builder())?;
    let path = host
        .set_up_python(|step| output::note(&format!("witling: {step}")))
        .await?;
    let path = path.map(|path| path.display().to_string());
    output.value(&json!({"status": "ok", "path": path}), || match &path {
        Some(path) => format!("Python is set up, in {}.\n", escape(path)),
        None => "Python is built into this witling.\n".into(),
    })
}
