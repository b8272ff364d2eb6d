//! Asks a loaded package for its tools.

use std::sync::Arc;

use super::{Loaded, Loader};
use crate::context::{CallContext, DynGateway, Gateway, GatewayRequest, ResolveError};
use crate::policy::Grant;
use crate::run::{Exports, Instance, command};
use crate::types::{Error, Outcome, Tool, ToolTarget};
use crate::util::unblock;

impl Loader {
    /// The package's tools. The guest is run only the first time, unless the cache has its list.
    pub(crate) async fn tools<'a>(&self, loaded: &'a Loaded) -> Result<&'a Arc<[Tool]>, Error> {
        let list = || Box::pin(async { self.list(loaded).await.map(Arc::from) });
        loaded.tools.get_or_try_init(list).await
    }

    /// The tools as the guest lists them when it can see `grant` and `gateway`.
    pub(crate) async fn tools_under(
        &self,
        loaded: &Loaded,
        grant: Grant,
        gateway: Arc<dyn DynGateway>,
    ) -> Result<Vec<Tool>, Error> {
        let program = &loaded.program;
        let (
            Exports::Dispatch {
                tools: Some(export),
                ..
            },
            Some(_),
        ) = (&program.exports, &program.runners)
        else {
            return Ok(self.tools(loaded).await?.to_vec());
        };
        // A guest in the share for loading must wait for nothing.
        let gateway: Arc<dyn DynGateway> = Arc::new(Listed {
            tools: gateway.tools_boxed().await,
            gateway,
        });
        let show =
            |context: &mut CallContext| (context.grant, context.gateway) = (grant, Some(gateway));
        let mut instance =
            Instance::for_loading_with(&self.compiler.runtime, program, loaded.limits, show).await;
        instance
            .list_tools(*export)
            .await
            .map_err(|outcome| unlisted(loaded, outcome))
    }

    async fn list(&self, loaded: &Loaded) -> Result<Vec<Tool>, Error> {
        let program = &loaded.program;
        let export = match &program.exports {
            Exports::Functions(functions) => return Ok(functions.tools()),
            Exports::Command(_) => return Ok(vec![command::tool(&program.name)]),
            Exports::Dispatch { tools: None, .. } => return Ok(Vec::new()),
            Exports::Dispatch {
                tools: Some(export),
                ..
            } => *export,
        };
        let limits = loaded.limits.cache_key();
        let parts = [&loaded.digest, loaded.abi.name(), &program.name, &limits];
        let cache = self.compiler.cache.clone();
        let entry = cache.map(|cache| (cache.key(&parts) + ".tools", cache));
        if let Some((key, cache)) = entry.clone()
            && let Some(tools) = unblock(move || Tool::parse_list(&cache.get(&key)?)).await
        {
            return Ok(tools);
        }

        let mut instance =
            Instance::for_loading(&self.compiler.runtime, program, loaded.limits).await;
        let tools = instance
            .list_tools(export)
            .await
            .map_err(|outcome| unlisted(loaded, outcome))?;
        Ok(unblock(move || {
            // Loading has already warned of a cache that cannot be written.
            _ = entry.map(|(key, cache)| cache.put(&key, &serde_json::to_vec(&tools)?));
            tools
        })
        .await)
    }
}

fn unlisted(loaded: &Loaded, outcome: Outcome) -> Error {
    Error::Listing {
        package: loaded.program.name.clone(),
        outcome: Box::new(outcome),
    }
}

/// A gateway that has listed its tools already.
struct Listed {
    gateway: Arc<dyn DynGateway>,
    tools: Result<Vec<Tool>, String>,
}

impl Gateway for Listed {
    async fn call(&self, _: GatewayRequest) -> Outcome {
        Outcome::Refused("no tool can be called while tools are listed".into())
    }

    fn resolve(&self, name: &str) -> Result<ToolTarget, ResolveError> {
        self.gateway.resolve_name(name)
    }

    async fn tools(&self) -> Result<Vec<Tool>, String> {
        self.tools.clone()
    }
}
