//! `witling push`.

use clap::Args;
use serde_json::json;
use witling::Source;

use crate::args::PackageArgs;
use crate::output::Output;
use crate::{Result, load};

#[derive(Args)]
pub(crate) struct PushArgs {
    #[command(flatten)]
    package: PackageArgs,

    /// Where to publish it, as oci://HOST/REPOSITORY:TAG
    reference: String,
}

pub(crate) async fn push(PushArgs { package, reference }: &PushArgs, output: Output) -> Result {
    let to = Source::remote(reference)?;
    let config = package.config()?;
    let (host, source) = (
        load::host_for(package, &config, true)?,
        package.source(&config)?,
    );
    let pushed = load::with_spinner(&source, host.push(source.clone(), &to)).await?;
    let value = json!({"status": "ok", "reference": to.to_string(), "digest": pushed.manifest_digest, "packageDigest": pushed.digest});
    output.value(&value, || format!("{to}@{}\n", pushed.manifest_digest))
}
