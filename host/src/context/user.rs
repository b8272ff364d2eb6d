//! The person or program that a call is made for.

use std::fmt;
use std::sync::Arc;

use crate::net::Question;
use crate::policy::Headers;

/// Whom a call is made for, on a host that serves many. The guest never sees any of this.
///
/// Users take [turns](crate::Call::user) at the CPU, and each can have credentials of its own.
///
/// ```
/// use witling::User;
///
/// let user = User::new("42").subject("ada").headers(|name| (name == "x-api-key").then(|| "k".into()));
/// assert_eq!(format!("{user:?}"), r#"User { subject: Some("ada"), .. }"#);
/// ```
#[derive(Clone)]
pub struct User {
    pub(crate) id: Arc<str>,
    subject: Option<Arc<str>>,
    token_name: Option<Arc<str>>,
    headers: Option<Arc<Headers>>,
}

impl User {
    /// All calls whose users have the same `id` get one share of the CPU between them.
    pub fn new(id: impl Into<Arc<str>>) -> Self {
        User {
            id: id.into(),
            subject: None,
            token_name: None,
            headers: None,
        }
    }

    /// Sets the `subject` that a service of credentials is told.
    pub fn subject(mut self, subject: impl Into<Arc<str>>) -> Self {
        self.subject = Some(subject.into());
        self
    }

    /// Sets the name of the `token` that a service of credentials is told.
    pub fn token_name(mut self, name: impl Into<Arc<str>>) -> Self {
        self.token_name = Some(name.into());
        self
    }

    /// Has `find` give the value of each `${header:NAME}` in a [`Secret`](crate::Secret). It is asked
    /// for names in lower case.
    pub fn headers(
        mut self,
        find: impl Fn(&str) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.headers = Some(Arc::new(find));
        self
    }
}

impl super::CallContext {
    pub(crate) fn user_headers(&self) -> Option<&Headers> {
        self.user.as_ref()?.headers.as_deref()
    }

    /// What a service of credentials is asked, when `package` sends a request to `origin` in this call.
    pub(crate) fn question<'a>(&'a self, package: &'a str, origin: &'a str) -> Question<'a> {
        let user = self.user.as_ref();
        Question {
            subject: user.and_then(|user| user.subject.as_deref()),
            token: user.and_then(|user| user.token_name.as_deref()),
            session: self.session.as_ref().and_then(|session| session.name()),
            package,
            origin,
        }
    }
}

impl fmt::Debug for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("User")
            .field("subject", &self.subject)
            .finish_non_exhaustive()
    }
}
