//! The server's certificate, which follows its files.

use std::fs::File;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::serve::reload::POLL;
use crate::serve::state::State;
use crate::util::{Lanes, lock, read_limited};
use crate::{Error, TlsConfig};

const MAX_FILE_BYTES: usize = 1 << 20;
const READ_PATIENCE: Duration = Duration::from_secs(5);

/// The texts of the certificates' file and of the key's.
type Files = Result<[String; 2], String>;

/// Clones are cheap, and have the same certificate.
#[derive(Clone)]
pub(in crate::serve) struct Tls(Arc<Mutex<TlsAcceptor>>);

impl Tls {
    /// Gives nothing if the server has no `[serve.tls]`.
    pub(in crate::serve) async fn start(
        state: &Arc<State>,
        tasks: &mut JoinSet<()>,
    ) -> Result<Option<Self>, Error> {
        let Some(config) = state.catalog.get().settings.tls.clone() else {
            return Ok(None);
        };
        let files = read(config).await;
        let acceptor = acceptor(&files).map_err(unusable)?;
        let tls = Tls(Arc::new(Mutex::new(acceptor)));
        tasks.spawn(tls.clone().follow(state.clone(), files));
        Ok(Some(tls))
    }

    pub(in crate::serve) async fn check(config: TlsConfig) -> Result<(), Error> {
        acceptor(&read(config).await).map(drop).map_err(unusable)
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        lock(&self.0).clone()
    }

    /// The two files are replaced one after the other, so a change waits for a second look.
    async fn follow(self, state: Arc<State>, mut applied: Files) {
        let mut previous = applied.clone();
        loop {
            sleep(POLL).await;
            let Some(config) = state.catalog.get().settings.tls.clone() else {
                continue;
            };
            let files = read(config).await;
            if files == previous && files != applied {
                match acceptor(&files) {
                    Ok(acceptor) => {
                        *lock(&self.0) = acceptor;
                        state.log.event("tls-reloaded", json!({}));
                    }
                    Err(why) => state.log.event("tls-failed", json!({"message": why})),
                }
                applied = files.clone();
            }
            previous = files;
        }
    }
}

fn unusable(why: String) -> Error {
    Error::Serve(format!("[serve.tls]: {why}"))
}

async fn read(config: TlsConfig) -> Files {
    static READERS: LazyLock<Lanes<()>> = LazyLock::new(|| Lanes::new(2, 2));
    let text =
        |path: &Path| match File::open(path).and_then(|file| read_limited(file, MAX_FILE_BYTES)) {
            Ok(bytes) => Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
            Err(error) => Err(format!("{}: {error}", path.display())),
        };
    let lane = READERS.get(());
    let both = lane.run(move || -> Files { Ok([text(&config.cert)?, text(&config.key)?]) });
    timeout(READ_PATIENCE, both)
        .await
        .map_err(|_| "its files do not respond")?
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds in seconds"
)]
fn acceptor(files: &Files) -> Result<TlsAcceptor, String> {
    let [chain, key] = files.as_ref().map_err(String::clone)?;
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(chain.as_bytes()).collect();
    let chain = chain
        .ok()
        .filter(|chain| !chain.is_empty())
        .ok_or("`cert` holds no certificate in PEM")?;
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
        .map_err(|_| "`key` holds no private key in PEM, or one that is encrypted")?;
    let mut config =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|error| format!("`key` and `cert` cannot be used together: {error}"))?;
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(Arc::new(config).into())
}
