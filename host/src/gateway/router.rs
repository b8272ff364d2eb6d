//! A gateway to other packages, and to MCP servers.

use std::sync::Arc;

use super::{Link, ResolveError, spelling};
use crate::{
    Error, Gateway, GatewayRequest, Grant, Host, Outcome, Package, Tool, ToolTarget, Upstream,
};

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
/// 5. A package that lists no tools.
#[derive(Clone, Debug, Default)]
pub struct Router {
    routes: Arc<Vec<Route>>,
}

#[derive(Clone, Debug)]
struct Route {
    callee: Callee,
    tools: Arc<[Tool]>,
}

#[derive(Clone, Debug)]
enum Callee {
    Package(Package, Grant),
    Upstream(Arc<Link>),
    Unavailable(String),
}

impl Router {
    /// A router with no packages.
    pub fn new() -> Self {
        Self::default()
    }

    /// Offers the tools of `package`, which runs under `grant` whoever calls it.
    /// Fails if it cannot list them, or if its name is taken.
    pub async fn add(&mut self, package: Package, grant: Grant) -> Result<(), Error> {
        self.check_name(package.name())?;
        let tools = package.tools().await?.into();
        self.push_package(package, grant, tools);
        Ok(())
    }

    /// Connects to an MCP server, and offers its tools as those of a package. It is
    /// connected to again if it goes away. `host` supplies the trusted certificates.
    pub async fn add_upstream(&mut self, host: &Host, upstream: &Upstream) -> Result<(), Error> {
        self.check_name(upstream.name())?;
        let link = Link::new(host, upstream);
        let tools = link.tools().await?;
        self.push_upstream(link, tools);
        Ok(())
    }

    /// Holds the place of a package or server that could not be loaded. Calls that may be
    /// meant for it are refused, and do not go to a package that takes any name.
    pub fn add_unavailable(&mut self, name: &str) {
        if self.route(name).is_none() {
            let (callee, tools) = (Callee::Unavailable(name.into()), Arc::default());
            Arc::make_mut(&mut self.routes).push(Route { callee, tools });
        }
    }

    pub(crate) fn push_package(&mut self, package: Package, grant: Grant, tools: Arc<[Tool]>) {
        let callee = Callee::Package(package, grant);
        Arc::make_mut(&mut self.routes).push(Route { callee, tools });
    }

    pub(crate) fn push_upstream(&mut self, link: Arc<Link>, tools: Arc<[Tool]>) {
        let callee = Callee::Upstream(link);
        Arc::make_mut(&mut self.routes).push(Route { callee, tools });
    }

    fn check_name(&self, name: &str) -> Result<(), Error> {
        match self.route(name) {
            Some(_) => Err(Error::Package {
                package: name.into(),
                message: "two packages on the gateway have this name; rename one".into(),
            }),
            None => Ok(()),
        }
    }

    fn route(&self, name: &str) -> Option<&Route> {
        self.routes.iter().find(|route| route.name() == name)
    }
}

impl Gateway for Router {
    async fn call(&self, request: GatewayRequest) -> Outcome {
        let Some(route) = request.package().and_then(|name| self.route(name)) else {
            return Outcome::Refused(format!("there is no tool named {}", request.tool()));
        };
        match &route.callee {
            Callee::Package(package, grant) => {
                let call = package.call(request.target.tool, request.args);
                call.grant(grant.clone()).await.outcome
            }
            Callee::Upstream(link) => link.call(request).await,
            Callee::Unavailable(name) => Outcome::Refused(format!("{name} is not available")),
        }
    }

    fn resolve(&self, name: &str) -> Result<ToolTarget, ResolveError> {
        let routes = self.routes.iter();
        let qualified = routes.filter_map(|route| {
            let tool = name.strip_prefix(route.name())?.strip_prefix("__")?;
            Some((route, tool))
        });
        let mut scope: Vec<_> = qualified.collect();
        if scope.is_empty() {
            scope = self.routes.iter().map(|route| (route, name)).collect();
        }

        for rule in [Route::exact, Route::alike, Route::namespaced, Route::any] {
            let mut found: Vec<_> = scope
                .iter()
                .flat_map(|&(route, tool)| {
                    let tools = rule(route, tool).into_iter();
                    tools.map(|tool| ToolTarget::in_package(route.name(), tool))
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
        for route in self.routes.iter() {
            tools.extend(route.tools.iter().map(|tool| Tool {
                name: ToolTarget::in_package(route.name(), &tool.name).to_string(),
                ..tool.clone()
            }));
        }
        Ok(tools)
    }
}

// Each rule gives the package's own names for the tools that `name` could mean.
impl Route {
    fn name(&self) -> &str {
        match &self.callee {
            Callee::Package(package, _) => package.name(),
            Callee::Upstream(link) => link.upstream.name(),
            Callee::Unavailable(name) => name,
        }
    }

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
        let namespace = self.name().replace('-', "_");
        match name.strip_prefix(&namespace) {
            Some(rest) if rest.starts_with('_') && !rest.contains('.') => {
                self.any(&format!("{namespace}.{}", &rest[1..]))
            }
            Some(rest) if rest.starts_with('.') => self.any(name),
            _ => Vec::new(),
        }
    }

    fn any(&self, name: &str) -> Vec<String> {
        let takes_any = self.tools.is_empty() && !matches!(self.callee, Callee::Upstream(_));
        Vec::from_iter(takes_any.then(|| name.to_owned()))
    }
}
