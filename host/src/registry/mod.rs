//! Registries of the OCI distribution protocol, and packages at plain URLs.
//!
//! A [`Reference`] names a package in a [`Repository`], which has the protocol's requests. `transfer`
//! sends those within limits, and `login` answers a registry's challenges. `layout` knows how a package
//! is laid out in a manifest, and `cosign` finds and checks its signatures. `lock` records what tags
//! named. Nothing here stores a package, or knows what is inside one.

pub(crate) mod cosign;
pub(crate) mod layout;
pub(crate) mod lock;
mod login;
mod reference;
mod repository;
mod transfer;

use sha2::{Digest, Sha256};

pub(crate) use reference::{Reference, check_digest};
pub(crate) use repository::Repository;
pub(crate) use transfer::{Progress, Transfers, check_url};

/// Why a registry or a server did not do what was asked. The message reads on from the package's name.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// It gave no answer, so a copy that was kept may do.
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Refused(String),
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Failure::Refused(message)
    }
}

pub(crate) fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(bytes))
}
