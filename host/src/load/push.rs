//! Publishes a package in a registry.

use std::sync::Arc;

use bytes::Bytes;
use witling_adapters::Outline;

use super::locate::remote::Remote;
use super::prepare::Prepared;
use super::read::Layout;
use super::{Loader, Source};
use crate::registry::layout::Artifact;
use crate::registry::{Failure, Repository, digest_of};
use crate::types::Error;
use crate::util::unblock;

/// What [`Host::push`](crate::Host::push) has published.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pushed {
    /// The digest of the manifest, which is what follows `@` in a reference, and what cosign signs.
    pub manifest_digest: String,
    /// As in [`Package::digest`](crate::Package::digest).
    pub digest: String,
}

impl Loader {
    pub(crate) async fn push(&self, prepared: Arc<Prepared>, to: &Source) -> Result<Pushed, Error> {
        let reference = match to.as_remote() {
            Some(Remote::Registry(reference, _)) if reference.digest.is_none() => reference,
            _ => {
                return Err(
                    to.refuse("a package is pushed to a tag, as in oci://HOST/REPOSITORY:TAG")
                );
            }
        };
        if prepared.source.is_code() {
            return Err(prepared
                .source
                .refuse("it is built in, and can run only in witling"));
        }
        // What cannot be loaded should not be published.
        let loaded = self.finish(prepared.clone(), false).await?;
        self.tools(&loaded).await?;
        let Artifact { blobs, manifest } = unblock(move || artifact(&prepared)).await?;
        let manifest_digest = digest_of(&manifest);
        let push = async {
            let mut repository = Repository::new(
                self.transfers("pushing", reference).await,
                reference,
                "pull,push",
            )?;
            for (digest, bytes) in blobs {
                repository.push_blob(&digest, bytes).await?;
            }
            repository
                .push_manifest(reference.version(), manifest)
                .await
        };
        push.await.map_err(|failure: Failure| to.error(failure))?;
        Ok(Pushed {
            manifest_digest,
            digest: loaded.digest,
        })
    }
}

fn artifact(prepared: &Prepared) -> Result<Artifact, Error> {
    let Layout::Bare = prepared.layout else {
        return Ok(Artifact::of_bundle(&prepared.name, prepared.pack()?.into()));
    };
    let wasm = Bytes::copy_from_slice(prepared.wasm());
    let outline = Outline::read(&wasm).map_err(|error| prepared.source.error(error))?;
    let is_component = !wasm.starts_with(b"\0asm\x01\0\0\0");
    Ok(Artifact::of_wasm(
        &prepared.name,
        wasm,
        is_component.then_some((&outline.imports, &outline.exports)),
    ))
}
