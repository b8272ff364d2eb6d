//! The server's baseline: rmcp and axum, set up as witling has them, with a tool in Rust.

use std::sync::Arc;

use axum::serve::ListenerExt;
use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use wasmtime::Result;

/// Followed by a port, it makes this program the server.
pub(crate) const FLAG: &str = "--native-server";

struct NoOp;

impl ServerHandler for NoOp {
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // An echo answers as witling's does, with the text and as structured content.
        let result = match request
            .arguments
            .filter(|_| request.name.starts_with("echo"))
        {
            Some(arguments) => CallToolResult::structured(arguments.into()),
            None => CallToolResult::success(vec![ContentBlock::text("first")]),
        };
        Ok(CallToolResponse::Complete(result))
    }
}

#[tokio::main]
pub(crate) async fn serve(port: u16) -> Result<()> {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true);
    let service =
        StreamableHttpService::new(|| Ok(NoOp), Arc::<NeverSessionManager>::default(), config);
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    Ok(axum::serve(listener, axum::Router::new().route_service("/mcp", service)).await?)
}
