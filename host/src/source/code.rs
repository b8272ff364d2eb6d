//! A package's bytes, with what they came in.

use std::borrow::Cow;

use sha2::{Digest, Sha256};
use witling_adapters::{Adapter, Mode};

use crate::bundle::{self, Bundle};
use crate::realm::Realm;
use crate::storage::{Hold, Storage, Version};
use crate::{Abi, Error, Source};

/// A source that has been read.
pub(crate) struct Code<'a> {
    pub(crate) source: &'a Source,
    pub(crate) name: String,
    pub(crate) abi: Abi,
    /// Of the whole bundle or realm, if it is one.
    pub(crate) sha256: String,
    pub(super) container: Container,
    /// Empty for a realm's source.
    pub(crate) wasm: Cow<'a, [u8]>,
}

pub(super) enum Container {
    None,
    Bundle(Bundle),
    Realm(Realm),
}

impl Code<'_> {
    pub(crate) fn component(&self, mode: Mode) -> Result<Cow<'_, [u8]>, Error> {
        let adapter = Adapter::new().abi(self.abi).name(&self.name).mode(mode);
        let component = adapter.adapt(&self.wasm);
        component.map_err(|error| self.source.error(error))
    }

    pub(crate) fn module_sha256(&self) -> String {
        match self.container {
            Container::None => self.sha256.clone(),
            _ => format!("{:x}", Sha256::digest(&self.wasm)),
        }
    }

    /// The realm, if this is its source, and not a module that was only said to be.
    pub(crate) fn source_realm(&self) -> Option<&Realm> {
        self.realm().filter(|realm| realm.module().is_none())
    }

    pub(crate) fn realm(&self) -> Option<&Realm> {
        match &self.container {
            Container::Realm(realm) => Some(realm),
            _ => None,
        }
    }

    pub(crate) fn description(&self) -> Option<&str> {
        match &self.container {
            Container::None => None,
            Container::Bundle(bundle) => bundle.manifest.description.as_deref(),
            Container::Realm(realm) => realm.description.as_deref(),
        }
    }

    pub(crate) fn assets(&self) -> usize {
        match &self.container {
            Container::Bundle(bundle) => bundle.assets(),
            _ => 0,
        }
    }

    pub(crate) fn version(&self) -> Version {
        Version {
            name: self.name.clone(),
            sha256: self.sha256.clone(),
            abi: self.abi.name().into(),
            preinit: self.source.preinit,
        }
    }

    /// Copies it to the state directory, where it cannot change under a call.
    pub(crate) fn store(&self, storage: &Storage) -> Result<Hold, Error> {
        let files = match &self.container {
            Container::None => vec![(bundle::MODULE, &*self.wasm)],
            Container::Bundle(Bundle { files, .. }) | Container::Realm(Realm { files, .. }) => {
                files.iter().map(|(path, bytes)| (&**path, &**bytes)).collect()
            }
        };
        storage.store(&self.sha256, &files).map_err(|cause| storage.error(cause))
    }
}
