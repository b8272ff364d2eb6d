//! The bearer tokens that the server accepts at one moment.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::join_all;
use sha2::{Digest, Sha256};

use super::identity::Identity;
use crate::{Error, ServeConfig, Token};

#[derive(Default, PartialEq)]
pub(super) struct Tokens {
    /// Once tokens have been required, they stay required. Deleting the last one opens nothing.
    pub(super) required: bool,
    /// These are found by their hashes, so that the time of a lookup tells nothing of a token.
    accepted: HashMap<[u8; 32], Arc<Identity>>,
    has_issuer: bool,
    /// What is wrong with the tokens that are left out.
    pub(super) faults: Vec<String>,
}

impl Tokens {
    /// A token that cannot be used is withdrawn, and does not hold up the others.
    pub(super) async fn new(settings: &ServeConfig, were_required: bool) -> Self {
        let (configured, has_issuer) = (&settings.tokens, settings.oauth.is_some());
        let mut tokens = Tokens {
            required: were_required || has_issuer || !configured.is_empty(),
            has_issuer,
            ..Tokens::default()
        };
        let mut seen = HashMap::new();
        // The files are read together, so that those that stall share one wait.
        let hashes = join_all(configured.iter().map(Token::hash)).await;
        for (token, hash) in configured.iter().zip(hashes) {
            let hash = match hash {
                Ok(hash) => hash,
                Err(error) => {
                    tokens.faults.push(error.to_string());
                    continue;
                }
            };
            if let Some(other) = seen.insert(hash, token) {
                // Both go, or the holder of one could get the other's sessions.
                tokens.accepted.remove(&hash);
                tokens.faults.push(format!(
                    "{token} cannot be used: {other} has the same value"
                ));
            } else {
                tokens
                    .accepted
                    .insert(hash, Arc::new(Identity::of_token(token, &hash)));
            }
        }
        tokens
    }

    /// A server starts only with tokens that all work.
    pub(super) fn check_at_start(&self, loopback: bool) -> Result<(), Error> {
        if !self.required && !loopback {
            return Err(Error::Serve(
                "off loopback, a token is required: set WITLING_TOKEN, or add [[serve.tokens]] to \
                 the configuration"
                    .into(),
            ));
        }
        self.faults
            .first()
            .map_or(Ok(()), |fault| Err(Error::Serve(fault.clone())))
    }

    /// Whether the server is shared, or `identity` has limits of its own.
    pub(super) fn is_rationed(&self, identity: &Identity) -> bool {
        self.has_issuer
            || self.accepted.len() > 1
            || identity.allowance.concurrency.is_some()
            || identity.allowance.connections.is_some()
    }

    /// The accepted token that has this value.
    pub(super) fn find(&self, value: &[u8]) -> Option<Arc<Identity>> {
        self.accepted.get(&Sha256::digest(value)[..]).cloned()
    }
}
