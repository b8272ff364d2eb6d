//! Where an MCP server is, and how to reach it.

use std::fmt;
use std::path::PathBuf;

use http::HeaderName;
use url::Url;

use crate::policy::{Secret, Service};

/// An MCP server that a [`Config`](crate::Config) names, for a [`Router`](crate::Router).
#[derive(Clone, PartialEq)]
pub struct Upstream {
    pub(crate) name: String,
    pub(crate) address: Address,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Address {
    Command {
        program: PathBuf,
        args: Vec<String>,
        env: Vec<(String, Secret)>,
        dir: PathBuf,
    },
    Url {
        url: Url,
        headers: Vec<(HeaderName, Secret)>,
        /// It gives more headers, for each user.
        service: Option<Box<Service>>,
        /// These stand in for a user's headers when the tools are listed.
        listing_headers: Vec<(HeaderName, Secret)>,
    },
}

impl Upstream {
    /// The name of its table, which stands where a package's would.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether each user has credentials of their own for it.
    #[cfg(feature = "upstream")]
    pub(super) fn is_personal(&self) -> bool {
        matches!(&self.address, Address::Url { headers, service, .. } if service.is_some() || headers.iter().any(|(_, secret)| secret.is_personal()))
    }
}

/// An address may hold a secret.
impl fmt::Debug for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Upstream").field(&self.name).finish()
    }
}
