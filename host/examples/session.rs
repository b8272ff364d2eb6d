//! Gives a session a file, and has a sandboxed tool search it.

use witling::{Host, Source};

#[tokio::main]
async fn main() -> Result<(), witling::Error> {
    let host = Host::new()?;
    let (files, session) = (host.load(Source::files()).await?, host.ephemeral_session());
    session
        .write("/volume/tmp/list.txt", &b"tea\nmilk\n"[..])
        .await?;
    let report = files
        .call("search", r#"{"text": "milk"}"#)
        .session(&session)
        .await;
    println!("{}", report.outcome);
    Ok(())
}
