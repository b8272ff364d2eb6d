//! What a source requires of the package that it gives: a digest, a signature, or not being revoked.

use std::path::PathBuf;
use std::sync::Arc;

use super::locate::remote::{Remote, signed_key};
use super::{Loader, Source};
use crate::registry::check_digest;
use crate::registry::cosign::PublicKey;
use crate::storage::{Storage, Version};
use crate::types::Error;
use crate::util::unblock;

#[derive(Clone, Default, Hash)]
pub(super) struct Required {
    pub(super) digest: Option<String>,
    pub(super) public_key: Option<PathBuf>,
    revoked: Arc<[String]>,
}

impl Source {
    /// Requires the package to have this [digest](crate::Package::digest). For one in a registry, the
    /// digest of its manifest does too.
    ///
    /// # Errors
    ///
    /// Fails unless `digest` is `sha256:` and 64 hexadecimal digits.
    pub fn digest(mut self, digest: &str) -> Result<Self, Error> {
        check_digest(digest).map_err(|why| self.refuse(why))?;
        self.required.digest = Some(digest.into());
        Ok(self)
    }

    /// Requires cosign to have signed the package with the key whose public half is in this file.
    ///
    /// # Errors
    ///
    /// Fails unless the package is in a registry, which is where signatures are.
    pub fn public_key(mut self, path: impl Into<PathBuf>) -> Result<Self, Error> {
        if !matches!(self.as_remote(), Some(Remote::Registry(..))) {
            return Err(self
                .refuse("only a package in a registry has a signature for a public key to check"));
        }
        self.required.public_key = Some(path.into());
        Ok(self)
    }

    /// Drops the requirement of a [digest](Self::digest), and keeps the others.
    pub fn any_digest(mut self) -> Self {
        self.required.digest = None;
        self
    }

    pub(super) fn requiring_nothing(self) -> Self {
        Source {
            required: Required::default(),
            ..self
        }
    }

    pub(crate) fn revoking(mut self, digests: Arc<[String]>) -> Self {
        self.required.revoked = digests;
        self
    }

    /// Whether the configuration that this came from has revoked `digest`.
    pub fn revokes(&self, digest: &str) -> bool {
        self.required
            .revoked
            .iter()
            .any(|revoked| revoked == digest)
    }

    /// Checks a package that has the hash `sha256`, and perhaps came with a manifest.
    fn check_required(&self, sha256: &str, manifest_digest: Option<&str>) -> Result<(), Error> {
        let own = format!("sha256:{sha256}");
        let is_its = |digest: &&String| **digest == own || Some(digest.as_str()) == manifest_digest;
        if let Some(digest) = self.required.revoked.iter().find(is_its) {
            return Err(self.refuse(format!("{digest} has been revoked")));
        }
        match &self.required.digest {
            Some(digest) if !is_its(&digest) => Err(self.refuse(format!(
                "it has the wrong digest: it is {own}, and {digest} is required"
            ))),
            _ => Ok(()),
        }
    }
}

impl Loader {
    /// Checks a package that has been read. Its files may be those of a revoked manifest, although they
    /// came with another manifest or with none.
    pub(super) async fn check_required(
        &self,
        source: &Source,
        sha256: &str,
        manifest_digest: Option<&str>,
    ) -> Result<(), Error> {
        source.check_required(sha256, manifest_digest)?;
        if source.required.revoked.is_empty() {
            return Ok(());
        }
        let (source, sha256, storage) = (
            source.clone(),
            sha256.to_owned(),
            self.compiler.runtime.storage.clone(),
        );
        unblock(move || {
            match source
                .required
                .revoked
                .iter()
                .find(|digest| stands_for(digest, &sha256, &storage))
            {
                Some(digest) => Err(source.refuse(format!("{digest} has been revoked"))),
                None => Ok(()),
            }
        })
        .await
    }

    /// Whether `version`, which was loaded earlier, meets what `source` requires now.
    pub(crate) async fn still_allows(
        &self,
        source: &Source,
        version: &Version,
    ) -> Result<bool, Error> {
        let Required {
            digest,
            public_key,
            revoked,
        } = &source.required;
        if public_key.is_none() && revoked.is_empty() && digest.is_none() {
            return Ok(true);
        }
        let sha256 = version.0.sha256.clone();
        let (source, storage) = (source.clone(), self.compiler.runtime.storage.clone());
        unblock(move || {
            let Required {
                digest,
                public_key,
                revoked,
            } = &source.required;
            let manifest = revoked
                .iter()
                .chain(digest)
                .find(|digest| stands_for(digest, &sha256, &storage));
            if source
                .check_required(&sha256, manifest.map(String::as_str))
                .is_err()
            {
                return Ok(false);
            }
            let Some(path) = public_key else {
                return Ok(true);
            };
            let key = PublicKey::read(path).map_err(|cause| {
                storage.error(std::io::Error::other(format!(
                    "the public key {} cannot be read: {cause}",
                    path.display()
                )))
            })?;
            Ok(storage
                .pulled(&signed_key(&key.fingerprint(), &sha256))
                .is_some())
        })
        .await
    }
}

/// Whether `digest` is that of a manifest which was pulled, and had the package with this hash.
fn stands_for(digest: &str, sha256: &str, storage: &Storage) -> bool {
    storage
        .pulled(&package_key(digest))
        .is_some_and(|hash| hash == sha256.as_bytes())
}

/// The key of an entry that has the hash of the package in a manifest.
pub(super) fn package_key(manifest_digest: &str) -> String {
    format!("package {manifest_digest}")
}
