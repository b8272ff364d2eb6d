//! Asks a loaded package for its tools.

use std::sync::Arc;

use super::{Loaded, Loader};
use crate::run::{Exports, Instance, command};
use crate::types::{Error, Tool};
use crate::util::unblock;

impl Loader {
    /// The package's tools. The guest is run only the first time, unless the cache has its list.
    pub(crate) async fn tools<'a>(&self, loaded: &'a Loaded) -> Result<&'a Arc<[Tool]>, Error> {
        let list = || Box::pin(async { self.list(loaded).await.map(Arc::from) });
        loaded.tools.get_or_try_init(list).await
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

        let instance = Instance::for_loading(&self.compiler.runtime, program, loaded.limits).await;
        let tools = instance
            .list_tools(export)
            .await
            .map_err(|outcome| Error::Listing {
                package: program.name.clone(),
                outcome: Box::new(outcome),
            })?;
        Ok(unblock(move || {
            // Loading has already warned of a cache that cannot be written.
            _ = entry.map(|(key, cache)| cache.put(&key, &serde_json::to_vec(&tools)?));
            tools
        })
        .await)
    }
}
