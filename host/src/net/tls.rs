//! The certificates that the host trusts.

use std::fs::File;
use std::io;
use std::path::Path;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use witling_protocol::Size;

use crate::util::read_limited;

const MAX_PEM_SIZE: Size = Size::mib(16);

/// Trusts `roots` and the system's certificates. This blocks.
#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds in seconds"
)]
pub(super) fn config(mut roots: RootCertStore) -> ClientConfig {
    let system = rustls_native_certs::load_native_certs();
    for error in system.errors {
        tracing::warn!(%error, "some of the system's certificates could not be read");
    }
    roots.add_parsable_certificates(system.certs);
    let mut config =
        ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .expect("ring supports the default versions")
            .with_root_certificates(roots)
            .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    config
}

/// Adds the certificates of a PEM file to `roots`.
pub(crate) fn read_certificates(path: &Path, roots: &mut RootCertStore) -> io::Result<()> {
    let pem = read_limited(File::open(path)?, MAX_PEM_SIZE.bytes())?;
    MAX_PEM_SIZE
        .check("it is", pem.len())
        .map_err(io::Error::other)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&pem);
    let before = roots.len();
    for certificate in CertificateDer::pem_slice_iter(text.as_bytes()) {
        let invalid = |error| io::Error::other(format!("it is not valid PEM: {error}"));
        roots
            .add(certificate.map_err(invalid)?)
            .map_err(io::Error::other)?;
    }
    if roots.len() == before {
        return Err(io::Error::other("it holds no certificate in PEM"));
    }
    Ok(())
}
