//! A package in a registry or at a URL, which is pulled unless a copy has been kept.
//!
//! Nothing is kept until the package has passed every check, and no lock is written until it has loaded.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::Semaphore;
use url::Url;
use witling_adapters::MAX_MODULE_BYTES;
use witling_protocol::Size;
use witling_protocol::bundle::SOURCE_ENDINGS;

use crate::load::required::package_key;
use crate::load::{Loader, Source};
use crate::registry::cosign::{self, PublicKey};
use crate::registry::{Failure, Reference, Repository, Transfers, digest_of, layout, lock};
use crate::storage::Storage;
use crate::types::Error;
use crate::util::unblock;

const MAX_SIZE: Size = Size::new(MAX_MODULE_BYTES);

#[derive(Clone, Debug, Hash)]
pub(crate) enum Remote {
    Registry(Reference, Tag),
    Url(Url),
}

/// How a reference's tag is resolved.
#[derive(Clone, Debug, Hash)]
pub(crate) enum Tag {
    /// By the registry, or as it last was if the registry cannot be reached.
    Free,
    /// As `Free`, and then recorded in this lock file.
    ToLock(PathBuf),
    /// To this digest, from a lock file.
    Locked(String),
    /// By the registry alone.
    Latest,
}

impl Remote {
    /// The name of the file that it stands for. Only the ending of a layer's `title` counts.
    pub(crate) fn file_name(&self, title: Option<&str>) -> String {
        match self {
            Remote::Registry(reference, _) => {
                let ending = title.and_then(|title| {
                    SOURCE_ENDINGS
                        .iter()
                        .find(|ending| title.ends_with(*ending))
                });
                format!("{}{}", reference.name(), ending.unwrap_or(&".wasm"))
            }
            Remote::Url(url) => percent_encoding::percent_decode_str(url.path())
                .decode_utf8_lossy()
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .into(),
        }
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Remote::Registry(reference, _) => reference.fmt(f),
            // A query may have a token in it.
            Remote::Url(url) => f.write_str(&url[..url::Position::AfterPath]),
        }
    }
}

/// What is known of a package that has been pulled.
#[derive(Default)]
pub(crate) struct Pulled {
    pub(crate) manifest_digest: Option<String>,
    pub(crate) warnings: Vec<String>,
    /// The name that the layer had when it was pushed.
    pub(crate) title: Option<String>,
    /// The fingerprint of the key that signed it.
    signer: Option<String>,
    /// The entries to keep, in an order in which none comes before what it names.
    entries: Vec<(String, Bytes)>,
}

/// The key of an entry that says that a key signed a package.
pub(crate) fn signed_key(fingerprint: &str, sha256: &str) -> String {
    format!("signed {fingerprint} {sha256}")
}

impl Pulled {
    /// Keeps the package, whose hash has turned out to be `sha256`. This blocks.
    pub(crate) fn keep(&mut self, source: &Source, sha256: &str, storage: &Storage) {
        let signed = self
            .signer
            .iter()
            .map(|signer| (signed_key(signer, sha256), Bytes::new()));
        let package = self
            .manifest_digest
            .iter()
            .map(|digest| (package_key(digest), Bytes::from(sha256.to_owned())));
        let kept = self
            .entries
            .drain(..)
            .chain(signed)
            .chain(package)
            .try_for_each(|(key, bytes)| storage.keep_pulled(&key, &bytes));
        self.warnings.extend(kept.err().map(|error| {
            format!(
                "{source} cannot be kept for use offline: {}",
                storage.error(error)
            )
        }));
    }

    /// Records the tag of `source`, if its lock file lacks it. An error is a warning. This blocks.
    pub(crate) fn lock(&self, source: &Source) -> Result<(), String> {
        let (Some(Remote::Registry(reference, Tag::ToLock(path))), Some(digest)) =
            (source.as_remote(), &self.manifest_digest)
        else {
            return Ok(());
        };
        lock::change(path, |tags| {
            _ = tags
                .entry(reference.to_string())
                .or_insert_with(|| digest.clone())
        })
        .map_err(|error| format!("{source} cannot be recorded in {}: {error}", path.display()))
    }
}

/// One pull.
struct Pull<'a> {
    storage: Arc<Storage>,
    downloads: &'a Semaphore,
    pulled: Pulled,
}

impl Loader {
    pub(in crate::load) async fn transfers(
        &self,
        verb: &str,
        name: impl fmt::Display,
    ) -> Transfers {
        let client = self.compiler.runtime.clients.for_operator().await;
        Transfers {
            client,
            progress: self.progress,
            label: format!("{verb} {name}"),
        }
    }

    pub(in crate::load) async fn pull(
        &self,
        source: &Source,
        remote: &Remote,
    ) -> Result<(Bytes, Pulled), Error> {
        let key = source.required.public_key.clone();
        let key = unblock(move || {
            key.map(|path| PublicKey::read(&path).map_err(Error::io(path)))
                .transpose()
        })
        .await?;
        let mut pull = Pull {
            storage: self.compiler.runtime.storage.clone(),
            downloads: &self.downloads,
            pulled: Pulled::default(),
        };
        let transfers = self.transfers("pulling", remote).await;
        let bytes = match (remote, &source.required.digest) {
            (Remote::Registry(reference, tag), _) => {
                pull.reference(transfers, reference, tag, key).await
            }
            (Remote::Url(url), Some(digest)) => pull.url(transfers, url, digest).await,
            (Remote::Url(_), None) => {
                return Err(source.refuse("a URL needs a digest; give --digest or `digest`, as `witling check` prints it for the file"));
            }
        };
        Ok((bytes.map_err(|failure| source.error(failure))?, pull.pulled))
    }
}

impl Pull<'_> {
    async fn kept(&self, key: &str) -> Option<Vec<u8>> {
        let (storage, key) = (self.storage.clone(), key.to_owned());
        unblock(move || storage.pulled(&key)).await
    }

    async fn kept_digest(&self, key: &str) -> Option<String> {
        String::from_utf8(self.kept(key).await?).ok()
    }

    async fn kept_blob(&self, digest: &str) -> Option<Bytes> {
        let (bytes, digest) = (self.kept(digest).await?, digest.to_owned());
        unblock(move || (digest_of(&bytes) == digest).then(|| bytes.into())).await
    }

    async fn url(
        &mut self,
        transfers: Transfers,
        url: &Url,
        digest: &str,
    ) -> Result<Bytes, Failure> {
        let key = format!("{url} {digest}");
        if let Some(of_file) = self.kept_digest(&key).await
            && let Some(bytes) = self.kept_blob(&of_file).await
        {
            return Ok(bytes);
        }
        let _turn = self.downloads.acquire().await;
        let bytes = transfers.download(url.clone(), MAX_SIZE).await?;
        let (of_file, bytes) = unblock(move || (digest_of(&bytes), bytes)).await;
        self.pulled.entries = vec![(of_file.clone(), bytes.clone()), (key, of_file.into())];
        Ok(bytes)
    }

    async fn reference(
        &mut self,
        transfers: Transfers,
        reference: &Reference,
        tag: &Tag,
        key: Option<PublicKey>,
    ) -> Result<Bytes, Failure> {
        let mut repository = Repository::new(transfers, reference, "pull")?;
        let manifest = self.manifest(&mut repository, reference, tag).await?;
        let (digest, layer) = (digest_of(&manifest), layout::layer_of(&manifest)?);
        self.pulled.title = layer.annotations.get(layout::TITLE).cloned();
        // The signature comes first, so that nothing large is taken from a stranger.
        if let Some(key) = key {
            let name = format!("signature {} {digest}", key.fingerprint());
            let kept = self
                .kept(&name)
                .await
                .and_then(|json| serde_json::from_slice(&json).ok());
            if !kept.is_some_and(|signature| key.verifies(&signature, &digest)) {
                let signature = cosign::find(&mut repository, &digest, &key).await?;
                self.pulled.entries.push((
                    name,
                    serde_json::to_vec(&signature)
                        .expect("it has only strings")
                        .into(),
                ));
            }
            self.pulled.signer = Some(key.fingerprint());
        }
        let bytes = match self.kept_blob(&layer.digest).await {
            Some(bytes) => bytes,
            None => {
                let _turn = self.downloads.acquire().await;
                let bytes = repository.blob(&layer, MAX_SIZE).await?;
                self.pulled.entries.push((layer.digest, bytes.clone()));
                bytes
            }
        };
        self.pulled.entries.push((digest.clone(), manifest));
        if reference.digest.is_none() && !matches!(tag, Tag::Locked(_)) {
            self.pulled
                .entries
                .push((reference.to_string(), digest.clone().into()));
        }
        self.pulled.manifest_digest = Some(digest);
        Ok(bytes)
    }

    async fn manifest(
        &mut self,
        repository: &mut Repository,
        reference: &Reference,
        tag: &Tag,
    ) -> Result<Bytes, Failure> {
        let version = match tag {
            Tag::Locked(digest) => digest,
            _ => reference.version(),
        };
        let is_digest = version.contains(':');
        if is_digest && let Some(manifest) = self.kept_blob(version).await {
            return Ok(manifest);
        }
        match repository.manifest(version).await {
            Ok(Some(manifest)) => Ok(manifest),
            Ok(None) if is_digest => Err(format!("the registry does not have {version}").into()),
            Ok(None) => Err(format!(
                "the tag {version} is unknown to the registry, or the whole repository is"
            )
            .into()),
            Err(Failure::Unreachable(why)) if !is_digest && !matches!(tag, Tag::Latest) => {
                let last = self
                    .kept_digest(&reference.to_string())
                    .await
                    .unwrap_or_default();
                self.pulled.warnings.push(format!(
                    "{reference} is as it was last pulled, because {why}"
                ));
                self.kept_blob(&last).await.ok_or(Failure::Unreachable(why))
            }
            Err(failure) => Err(failure),
        }
    }
}
