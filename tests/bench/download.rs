//! A large download over TLS to a file.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;
use wasmtime::Result;
use witling::{Grant, Host};

use crate::measure::{compare, peak_growth, wanted};
use crate::{answer, guest_path};
use loopback::{AUTHORITY, Protocol, Server, provider};

const BYTES: usize = 512 << 20;

pub(crate) async fn run(host: &Host, dir: &Path) -> Result<()> {
    let name = "512 MiB download";
    if !wanted(name) {
        return Ok(());
    }
    // The server has a thread of its own, as it would have a machine.
    let elsewhere = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    let server = elsewhere.spawn(Server::start(Protocol::Tls)).await?;
    let url = server.url(&format!("/binary/{BYTES}"));

    let package = host.load(guest_path("fixture-http-subako")).await?;
    let (grant, session) = (
        Grant::new().allow_host(&server.origin)?,
        host.session("download")?,
    );
    let fetch = async |request: serde_json::Value| {
        let call = package
            .call("fetch", request.to_string())
            .grant(grant.clone());
        answer(&call.session(&session).await).to_owned()
    };
    let ours = async || {
        let saved =
            fetch(json!({"url": url, "output": {"type": "file", "path": "/volume/tmp/f"}})).await;
        assert!(saved.contains(&BYTES.to_string()), "{saved}");
        session.remove("/volume/tmp/f").await.unwrap();
    };

    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(AUTHORITY.pem.as_bytes())?)?;
    let tls = rustls::ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let connector = hyper_rustls::HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_only();
    let client = Client::builder(TokioExecutor::new())
        .build::<_, Empty<Bytes>>(connector.enable_http1().build());
    let baseline = async || {
        let mut body = client.get(url.parse().unwrap()).await.unwrap().into_body();
        let mut file = BufWriter::with_capacity(256 << 10, File::create(dir.join("f")).unwrap());
        while let Some(frame) = body.frame().await {
            file.write_all(frame.unwrap().data_ref().unwrap()).unwrap();
        }
        let file = file.into_inner().unwrap();
        assert_eq!(file.metadata().unwrap().len(), BYTES as u64);
        fs::remove_file(dir.join("f")).unwrap();
    };

    let growth = peak_growth(ours()).await?;
    compare(name, ours, baseline).await;
    println!(
        "  the process grew by {} MiB at most during the first",
        growth >> 20
    );

    let before = server.connections();
    for _ in 0..1000 {
        assert!(fetch(json!({"url": server.origin})).await.contains("200"));
    }
    println!(
        "  1,000 more calls opened {} connections",
        server.connections() - before
    );
    assert!(server.requests().len() > 1000);
    elsewhere.shutdown_background();
    Ok(())
}
