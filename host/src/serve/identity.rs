//! Who a request comes from, and what they can reach.
//!
//! A subject's sessions are stored under a prefix that is made from the subject and its issuer. Every
//! name that the subject gives gets that prefix, so no name can reach another's session.

use std::sync::{Arc, LazyLock};

use sha2::{Digest, Sha256};

use crate::{Allowance, Token, User};

const MARK: &str = "sub-";
/// These are the mark, 32 hexadecimal digits and a dot.
pub(super) const PREFIX_LEN: usize = MARK.len() + 33;

#[derive(PartialEq)]
pub(super) struct Identity {
    /// Tells it from every other.
    pub(super) key: Arc<str>,
    pub(super) allowance: Allowance,
    kind: Kind,
}

#[derive(PartialEq)]
enum Kind {
    /// The server requires no token.
    Anyone,
    Token(Token),
    /// Its key is the prefix of its sessions.
    Subject(String),
}

impl Identity {
    pub(super) fn anyone() -> Arc<Self> {
        static ANYONE: LazyLock<Arc<Identity>> = LazyLock::new(|| {
            Arc::new(Identity {
                key: "".into(),
                allowance: Allowance::default(),
                kind: Kind::Anyone,
            })
        });
        ANYONE.clone()
    }

    pub(super) fn of_token(token: &Token, hash: &[u8; 32]) -> Self {
        Identity {
            key: format!("{:x}", Sha256::digest(hash)).into(),
            allowance: token.allowance().clone(),
            kind: Kind::Token(token.clone()),
        }
    }

    pub(super) fn of_subject(issuer: &str, subject: String, allowance: Allowance) -> Self {
        let hash = format!("{:x}", Sha256::digest(format!("{issuer}\0{subject}")));
        Identity {
            key: format!("{MARK}{hash:.32}.").into(),
            allowance,
            kind: Kind::Subject(subject),
        }
    }

    pub(super) fn token_name(&self) -> Option<&str> {
        match &self.kind {
            Kind::Token(token) => token.name(),
            _ => None,
        }
    }

    pub(super) fn subject(&self) -> Option<&str> {
        match &self.kind {
            Kind::Subject(subject) => Some(subject),
            _ => None,
        }
    }

    /// Whether it is limited in neither sessions nor packages.
    pub(super) fn is_operator(&self) -> bool {
        match &self.kind {
            Kind::Anyone => true,
            Kind::Token(token) => !token.is_limited() && self.allowance.packages.is_none(),
            Kind::Subject(_) => false,
        }
    }

    /// Whether it may use the session that is stored under this name.
    pub(super) fn has_session(&self, stored: Option<&str>) -> bool {
        match &self.kind {
            _ if self.is_operator() => true,
            Kind::Token(token) => token.allows(stored) && !stored.is_some_and(is_a_subjects),
            _ => stored.is_some_and(|name| name.starts_with(&*self.key)),
        }
    }

    pub(super) fn session_patterns(&self) -> Option<&[String]> {
        match &self.kind {
            Kind::Token(token) => token.sessions(),
            _ => None,
        }
    }

    fn prefix(&self) -> &str {
        self.subject().map_or("", |_| &self.key)
    }

    /// The name under which the session that it calls `name` is stored.
    pub(super) fn stored_name(&self, name: &str) -> String {
        [self.prefix(), name].concat()
    }

    /// What it calls the session that is stored under this name.
    pub(super) fn own_name<'a>(&self, stored: &'a str) -> &'a str {
        stored.strip_prefix(self.prefix()).unwrap_or(stored)
    }

    pub(super) fn user(&self) -> User {
        let user = User::new(self.key.clone());
        let user = self.subject().into_iter().fold(user, User::subject);
        self.token_name().into_iter().fold(user, User::token_name)
    }
}

fn is_a_subjects(stored: &str) -> bool {
    let hash = stored
        .get(..PREFIX_LEN)
        .and_then(|prefix| prefix.strip_prefix(MARK)?.strip_suffix('.'));
    hash.is_some_and(|hash| hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
