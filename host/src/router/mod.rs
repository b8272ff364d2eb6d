//! A gateway to other packages, and to MCP servers.
//!
//! [`Router`] decides which tool a guest's name stands for, and calls that tool. An [`Upstream`]
//! describes an MCP server, and a `connection` reaches that server.

#[cfg(feature = "upstream")]
mod connection;
mod upstream;

use std::sync::Arc;

use indexmap::IndexMap;

#[cfg(feature = "upstream")]
use crate::api::Host;
use crate::api::Package;
use crate::context::{Gateway, GatewayRequest, ResolveError};
use crate::policy::Grant;
use crate::types::{Error, Outcome, Tool, ToolTarget, spelling};
#[cfg(feature = "upstream")]
pub use connection::Connection;
pub(crate) use upstream::Address;
pub use upstream::Upstream;

/// A [`Gateway`] that offers the tools of packages, each run under its own grant.
/// Cloning is cheap.
///
/// A name goes to the first of these that has exactly one candidate, and is
/// refused as ambiguous at the first that has several:
///
/// 1. `package__tool`.
/// 2. A listed tool of exactly that name.
/// 3. A listed tool of that name, with `.` and `_` alike.
/// 4. A package that lists no tools, and whose name is the tool's namespace.
/// 5. `package_tool` or `package.tool`, with `-` like those two, for a listed tool.
/// 6. A package that lists no tools.
///
/// ```
/// use witling::{Grant, Router};
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # std::env::set_current_dir("..")?;
/// # let host = witling::Host::builder().without_cache().build()?;
/// let tools = host.load("guests/reactors/wat/tools.wat").await?;
/// let mut router = Router::new();
/// router.add(tools.clone(), Grant::new()).await?;
///
/// // `t.relay` passes its arguments to the gateway as a request.
/// let call = tools.call("t.relay", r#"{"tool": "tools__t.echo", "args": 7}"#);
/// let report = call.grant(Grant::new().allow_tools("tools__*")).gateway(router).await;
/// assert_eq!(report.outcome.to_string(), "7");
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Router {
    routes: Arc<IndexMap<String, Route>>,
}

#[derive(Clone, Debug)]
struct Route {
    name: String,
    callee: Callee,
    tools: Arc<[Tool]>,
}

#[derive(Clone, Debug)]
enum Callee {
    Package(Package, Grant),
    #[cfg(feature = "upstream")]
    Upstream(Connection),
    Unavailable,
}

impl Router {
    /// A router with no packages.
    pub fn new() -> Self {
        Self::default()
    }

    /// Offers the tools of `package`, which runs under `grant` whoever calls it.
    ///
    /// # Errors
    ///
    /// Fails if the package cannot list its tools, or if its name is taken.
    pub async fn add(&mut self, package: Package, grant: Grant) -> Result<(), Error> {
        self.check_name(package.name())?;
        let tools = package.shared_tools().await?.clone();
        self.insert(
            package.name().into(),
            Callee::Package(package, grant),
            tools,
        );
        Ok(())
    }

    /// Connects to an MCP server, and offers its tools as those of a package. It is
    /// connected to again if it goes away. `host` supplies the trusted certificates.
    ///
    /// # Errors
    ///
    /// Fails if the server does not list its tools, or if its name is taken.
    #[cfg(feature = "upstream")]
    pub async fn add_upstream(&mut self, host: &Host, upstream: &Upstream) -> Result<(), Error> {
        self.check_name(upstream.name())?;
        let connection = Connection::new(host, upstream);
        connection.refresh().await?;
        self.add_connection(&connection)
    }

    /// Offers the tools that an MCP server last listed, through a connection that other routers
    /// may share. A server that has never listed its tools is [unavailable](Self::add_unavailable),
    /// unless only its users have credentials for it. Then it can be called by any name.
    ///
    /// # Errors
    ///
    /// Fails if the server's name is taken.
    #[cfg(feature = "upstream")]
    pub fn add_connection(&mut self, connection: &Connection) -> Result<(), Error> {
        let name = connection.upstream().name();
        self.check_name(name)?;
        match connection.tools() {
            Some(tools) => self.insert(name.into(), Callee::Upstream(connection.clone()), tools),
            None if connection.upstream().is_personal() => self.insert(
                name.into(),
                Callee::Upstream(connection.clone()),
                Arc::default(),
            ),
            None => self.add_unavailable(name),
        }
        Ok(())
    }

    /// Holds the place of a package or server that could not be loaded. Calls that may be
    /// meant for it are refused, and do not go to a package that takes any name.
    pub fn add_unavailable(&mut self, name: &str) {
        if !self.routes.contains_key(name) {
            self.insert(name.into(), Callee::Unavailable, Arc::default());
        }
    }

    fn insert(&mut self, name: String, callee: Callee, tools: Arc<[Tool]>) {
        Arc::make_mut(&mut self.routes).insert(
            name.clone(),
            Route {
                name,
                callee,
                tools,
            },
        );
    }

    fn check_name(&self, name: &str) -> Result<(), Error> {
        if self.routes.contains_key(name) {
            let rule = "two packages on the gateway have this name; rename one";
            return Err(Error::package(name, rule));
        }
        Ok(())
    }
}

impl Gateway for Router {
    async fn call(&self, request: GatewayRequest) -> Outcome {
        let Some(route) = request.package().and_then(|name| self.routes.get(name)) else {
            return Outcome::Refused(format!("there is no tool named {}", request.tool()));
        };
        match &route.callee {
            Callee::Package(package, grant) => {
                let call = package.call(request.target.tool, request.args);
                call.grant(grant.clone()).await.outcome
            }
            #[cfg(feature = "upstream")]
            Callee::Upstream(connection) => connection.call(request).await,
            Callee::Unavailable => Outcome::Refused(format!("{} is not available", route.name)),
        }
    }

    fn resolve(&self, name: &str) -> Result<ToolTarget, ResolveError> {
        let qualified = ToolTarget::readings(name)
            .filter_map(|(package, tool)| Some((self.routes.get(package)?, tool)));
        let mut candidates: Vec<_> = qualified.collect();
        if candidates.is_empty() {
            candidates = self.routes.values().map(|route| (route, name)).collect();
        }

        for rule in [
            Route::exact,
            Route::alike,
            Route::namespaced,
            Route::prefixed,
            Route::any,
        ] {
            let mut found: Vec<_> = candidates
                .iter()
                .flat_map(|&(route, tool)| {
                    let tools = rule(route, tool).into_iter();
                    tools.map(|tool| ToolTarget::in_package(&route.name, tool))
                })
                .collect();
            if found.len() > 1 {
                return Err(ResolveError::Ambiguous(found));
            }
            if let Some(target) = found.pop() {
                return Ok(target);
            }
        }
        Err(ResolveError::Unknown)
    }

    async fn tools(&self) -> Result<Vec<Tool>, String> {
        let mut tools = Vec::new();
        for route in self.routes.values() {
            tools.extend(route.tools.iter().map(|tool| Tool {
                name: ToolTarget::in_package(&route.name, &tool.name).to_string(),
                ..tool.clone()
            }));
        }
        Ok(tools)
    }
}

// Each rule gives the package's own names for the tools that `name` could mean.
impl Route {
    fn listed(&self, matches: impl Fn(&str) -> bool) -> Vec<String> {
        let tools = self.tools.iter().filter(|tool| matches(&tool.name));
        tools.map(|tool| tool.name.clone()).collect()
    }

    fn exact(&self, name: &str) -> Vec<String> {
        self.listed(|tool| tool == name)
    }

    fn alike(&self, name: &str) -> Vec<String> {
        let name = spelling(name);
        self.listed(|tool| spelling(tool) == name)
    }

    fn namespaced(&self, name: &str) -> Vec<String> {
        let namespace = self.name.replace('-', "_");
        match name.strip_prefix(&namespace) {
            Some(rest) if rest.starts_with('_') && !rest.contains('.') => {
                self.any(&format!("{namespace}.{}", &rest[1..]))
            }
            Some(rest) if rest.starts_with('.') => self.any(name),
            _ => Vec::new(),
        }
    }

    /// This is how a realm's `ctx.gateway.PACKAGE.TOOL` arrives.
    fn prefixed(&self, name: &str) -> Vec<String> {
        let plain = |name: &str| name.replace(['-', '.'], "_");
        let name = plain(name);
        match name
            .strip_prefix(&plain(&self.name))
            .and_then(|rest| rest.strip_prefix('_'))
        {
            Some(wanted) => self.listed(|tool| plain(tool) == wanted),
            None => Vec::new(),
        }
    }

    fn any(&self, name: &str) -> Vec<String> {
        let takes_any = self.tools.is_empty()
            && match &self.callee {
                Callee::Package(..) | Callee::Unavailable => true,
                #[cfg(feature = "upstream")]
                Callee::Upstream(connection) => connection.tools().is_none(),
            };
        Vec::from_iter(takes_any.then(|| name.to_owned()))
    }
}
