//! MCP's requests, whatever carries them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ErrorCode, Implementation,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, ServerCapabilities,
    ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;
use tokio::sync::watch;

use super::calls::{Asked, Caller};
use super::catalog::{Catalog, PackageEntry};
use super::identity::Identity;
use super::message::Held;
use super::state::State;
use super::{gateways, resources};
use crate::Error;

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

#[derive(Clone)]
pub(super) struct Handler {
    state: Arc<State>,
    /// Over HTTP, each request brings its own.
    caller: Option<Caller>,
    is_initialized: Arc<AtomicBool>,
}

impl Handler {
    pub(super) fn stdio(state: Arc<State>) -> Self {
        let caller = Some(Caller {
            session: state.session.clone(),
            keeps_versions: false,
            identity: Identity::anyone(),
            client: None,
            headers: Arc::default(),
            repeats_arguments: false,
        });
        Handler {
            state,
            caller,
            is_initialized: Arc::default(),
        }
    }

    pub(super) fn http(state: Arc<State>) -> Self {
        Handler {
            state,
            caller: None,
            is_initialized: Arc::default(),
        }
    }

    fn caller<'a>(&'a self, context: &'a Context) -> Result<&'a Caller, ErrorData> {
        self.caller
            .as_ref()
            .or_else(|| extension(context))
            .ok_or_else(|| ErrorData::internal_error("the request has no session", None))
    }
}

/// What the transport attached to a request. Over HTTP, rmcp keeps that inside the request's parts.
fn extension<T: Send + Sync + 'static>(context: &Context) -> Option<&T> {
    match context.extensions.get::<http::request::Parts>() {
        Some(parts) => parts.extensions.get(),
        None => context.extensions.get(),
    }
}

impl State {
    /// Waits for the tools to change. False when the server is shutting down.
    pub(super) async fn tools_changed(&self, listed: &mut watch::Receiver<()>) -> bool {
        matches!(
            self.admission
                .draining
                .run_until_cancelled(listed.changed())
                .await,
            Some(Ok(()))
        )
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_tool_list_changed();
        ServerConfig::new(capabilities.enable_resources().build())
            .with_server_info(Implementation::new("witling", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(&self, _: Page, context: Context) -> Result<ListToolsResult, ErrorData> {
        let mut caller = self.caller(&context)?.clone();
        let describes_gateway = |entry: &PackageEntry| {
            entry.is_served() && entry.config.grant.has_tools() && entry.describes_its_grant()
        };
        let is_awaited = |catalog: &Catalog| {
            catalog.is_loading()
                || (catalog.is_connecting() && catalog.packages.values().any(describes_gateway))
        };
        let catalog = self.state.catalog.settled(is_awaited).await;
        let failed = |error: &Error| ErrorData::internal_error(self.state.log.explain(error), None);
        if caller.keeps_versions {
            // Pinning would create the session, and a mere listing must not use one up.
            let areas = Box::pin(caller.session.list("/volume")).await;
            caller.keeps_versions = !areas.map_err(|error| failed(&error))?.is_empty();
        }
        let mut tools = Vec::new();
        for (name, entry) in catalog.packages.iter().filter(|(name, entry)| {
            entry.is_served() && caller.identity.allowance.has_package(name)
        }) {
            match Box::pin(self.state.resolve(&caller, name, entry)).await {
                Ok(Some(served)) if served.package.describes_its_grant() => {
                    let router = Box::pin(self.state.router(&caller, &catalog))
                        .await
                        .unwrap_or_default();
                    tools.extend(
                        served
                            .listing_under(gateways::grant(&caller, &catalog, entry), router)
                            .await,
                    );
                }
                Ok(served) => tools.extend(served.iter().flat_map(|served| served.listing.clone())),
                Err(error) if matches!(*error, Error::Session { .. } | Error::State { .. }) => {
                    return Err(failed(&error));
                }
                // A call of it says what is wrong with the session's version.
                Err(_) => {}
            }
        }
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let caller = self.caller(&context)?;
        let args = extension(&context).and_then(Held::arguments);
        let asked = Asked {
            id: context.id.clone(),
            name: &request.name,
            args: args.unwrap_or("{}"),
            traceparent: context.meta.get_traceparent(),
        };
        // rmcp moves one future for all requests about, so the large parts are boxed.
        let call = self.state.call(caller, asked, &context.ct);
        Box::pin(call).await.map(CallToolResponse::Complete)
    }

    async fn list_resources(
        &self,
        page: Page,
        context: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        let cursor = page.and_then(|page| page.cursor);
        Box::pin(resources::list(
            &self.state,
            &self.caller(&context)?.session,
            cursor,
        ))
        .await
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        _: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        Ok(ListResourceTemplatesResult::with_all_items(vec![
            resources::template(),
        ]))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let session = &self.caller(&context)?.session;
        let read = Box::pin(resources::read(&self.state, session, &request.uri)).await;
        let contents = read.map_err(|mut error| {
            if error.code == ErrorCode::RESOURCE_NOT_FOUND {
                error.data = Some(json!({"uri": format!("{:.1000}", request.uri)}));
            }
            error
        })?;
        Ok(ReadResourceResponse::Complete(ReadResourceResult::new(
            vec![contents],
        )))
    }

    /// How a client that shook hands on stdio hears of changes.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if self.is_initialized.swap(true, Relaxed) {
            return;
        }
        let state = self.state.clone();
        let mut listed = state.catalog.listed.subscribe();
        tokio::spawn(async move {
            while state.tools_changed(&mut listed).await
                && context.peer.notify_tool_list_changed().await.is_ok()
            {}
        });
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    /// How a stateless client does.
    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut listed = self.state.catalog.listed.subscribe();
        let tell = async {
            while self.state.tools_changed(&mut listed).await {
                // This fails if the client did not ask for it.
                _ = context.sink().notify_tool_list_changed().await;
            }
        };
        tokio::select! {
            () = tell => Ok(()),
            () = context.cancelled() => Ok(()),
        }
    }
}
