//! What an embedder's provider of credentials is asked.

use std::any::Any;
use std::fmt;

use super::Package;
use crate::context::{Attachment, CallContext};

/// A request that is about to be sent, for [`Call::credentials`](crate::Call::credentials).
pub struct CredentialRequest {
    origin: String,
    package: Package,
    caller: Option<Attachment>,
}

impl CredentialRequest {
    pub(super) fn new(origin: String, context: &CallContext) -> Self {
        let package = context.package.clone().and_then(Package::from_attachment);
        let package = package.expect("every call that has a provider has its package attached");
        CredentialRequest {
            origin,
            package,
            caller: context.caller.clone(),
        }
    }

    /// Where it goes, such as `https://api.example.com` or `http://localhost:8080`:
    /// in lower case and ASCII, and with a port only if that is not the usual one.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// Who sends it, which may be a package that the call went on to call.
    pub fn package(&self) -> &Package {
        &self.package
    }

    /// What was given to [`Call::caller`](crate::Call::caller), if it is a `T`.
    pub fn caller<T: Any>(&self) -> Option<&T> {
        self.caller.as_ref()?.downcast_ref()
    }
}

impl fmt::Debug for CredentialRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CredentialRequest")
            .field("origin", &self.origin)
            .field("package", &self.package.name())
            .finish_non_exhaustive()
    }
}
