//! Code that is compiled and linked, and ready to be called.

use std::fmt;
use std::sync::Arc;

use witling_adapters::Abi;

use super::{Call, Host};
use crate::context::{Attachment, Gateway};
use crate::load::Loaded;
use crate::policy::{Grant, Needs};
use crate::storage::Version;
use crate::types::{Error, Tool};

/// A loaded package. Clones are cheap, and any number of calls may run at once.
///
/// ```
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # std::env::set_current_dir("..")?;
/// # let host = witling::Host::builder().without_cache().build()?;
/// let package = host.load("guests/reactors/wat/tools.wat").await?;
/// assert_eq!((package.name(), package.abi()), ("tools", witling::Abi::Reactor));
///
/// let (one, two) = tokio::join!(package.call("t.echo", "1"), package.call("t.echo", "2"));
/// assert_eq!(format!("{} {}", one.outcome, two.outcome), "1 2");
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Package(Arc<Inner>);

struct Inner {
    host: Host,
    loaded: Loaded,
    name: Arc<str>,
}

impl Package {
    pub(super) fn new(host: Host, loaded: Loaded) -> Self {
        let name = loaded.program.name.as_str().into();
        Package(Arc::new(Inner { host, loaded, name }))
    }

    pub(super) fn host(&self) -> &Host {
        &self.0.host
    }

    pub(super) fn loaded(&self) -> &Loaded {
        &self.0.loaded
    }

    pub(super) fn shared_name(&self) -> Arc<str> {
        self.0.name.clone()
    }

    /// The package in a form that a call's context can carry.
    pub(super) fn to_attachment(&self) -> Attachment {
        self.0.clone()
    }

    pub(super) fn from_attachment(attachment: Attachment) -> Option<Self> {
        attachment.downcast().ok().map(Package)
    }

    /// Prepares a call of `tool` with the JSON text `args`; await it to run it.
    pub fn call(&self, tool: impl Into<String>, args: impl Into<String>) -> Call {
        Call::new(self.clone(), tool.into(), args.into())
    }

    /// The package's tools. The first time, it is run for up to 10 seconds to list
    /// them, with its assets and nothing else. The list is cached with its code.
    ///
    /// Outside a realm with a manifest, a reactor or a command lists none, and can be
    /// called by any name.
    ///
    /// # Errors
    ///
    /// Fails with [`Error::Listing`] if the guest crashes, or gives an error in place of a list.
    pub async fn tools(&self) -> Result<&[Tool], Error> {
        Ok(self.shared_tools().await?)
    }

    /// Its tools, as they should be described to a model whose calls have `grant` and `gateway`.
    /// They differ from [`tools`](Self::tools) only in their descriptions, and only if the
    /// package [describes its grant](Self::describes_its_grant).
    ///
    /// # Errors
    ///
    /// Fails as `tools` does.
    pub async fn tools_under(
        &self,
        grant: Grant,
        gateway: impl Gateway,
    ) -> Result<Vec<Tool>, Error> {
        Box::pin(
            self.host()
                .loader()
                .tools_under(self.loaded(), grant, Arc::new(gateway)),
        )
        .await
    }

    /// Whether its tools' descriptions say what a call is granted. Those of the built-in
    /// [`code`](crate::Source::code) do.
    pub fn describes_its_grant(&self) -> bool {
        self.is_code()
    }

    /// How much of [`Host::concurrency`](crate::Host::concurrency) one of its calls takes. That is 1 for
    /// most packages, 2 for Python, and more for a large composition.
    pub fn weight(&self) -> u32 {
        self.loaded().program.weight.units()
    }

    pub(super) fn is_code(&self) -> bool {
        self.loaded().program.runners.is_some()
    }

    pub(crate) async fn shared_tools(&self) -> Result<&Arc<[Tool]>, Error> {
        self.host().loader().tools(self.loaded()).await
    }

    /// The name that its [`Source`](crate::Source) gave it.
    pub fn name(&self) -> &str {
        &self.loaded().program.name
    }

    /// What its manifest says that it is for.
    pub fn description(&self) -> Option<&str> {
        self.loaded().description.as_deref()
    }

    /// The convention that it is called by.
    pub fn abi(&self) -> Abi {
        self.loaded().abi
    }

    /// Identifies its content, as `sha256:` and 64 hexadecimal digits.
    pub fn digest(&self) -> &str {
        &self.loaded().digest
    }

    /// The digest of its manifest, if it came from a registry.
    pub fn manifest_digest(&self) -> Option<&str> {
        self.loaded().manifest_digest.as_deref()
    }

    /// What its manifest declares that it needs, if it does. No call of it gets more.
    pub fn needs(&self) -> Option<&Needs> {
        self.loaded().ceiling.as_ref().map(|ceiling| &ceiling.needs)
    }

    /// Each of its [needs](Self::needs) that `grant` lacks, in words such as "the host example.com".
    pub fn ungranted_needs(&self, grant: &Grant) -> Vec<String> {
        self.loaded()
            .ceiling
            .iter()
            .flat_map(|ceiling| ceiling.missing_from(grant))
            .collect()
    }

    /// What a session would record if it [pinned](crate::Session::pin) this package.
    pub fn version(&self) -> &Version {
        &self.loaded().version
    }

    /// Whether its start-up has [already run](crate::Source::preinit).
    pub fn is_preinitialised(&self) -> bool {
        self.loaded().is_preinitialised()
    }

    /// What the operator should know of loading it, though that succeeded.
    pub fn warnings(&self) -> &[String] {
        &self.loaded().warnings
    }
}

impl fmt::Debug for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Package")
            .field("name", &self.name())
            .field("abi", &self.abi())
            .field("digest", &self.digest())
            .finish_non_exhaustive()
    }
}
