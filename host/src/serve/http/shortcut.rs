//! Answers an ordinary `tools/call` without rmcp.
//!
//! For each request, rmcp starts a service with tasks and channels of its own, which costs more than a
//! small call does. A request takes this way only if it is plainly valid. Anything else goes to rmcp, which
//! therefore gives every error of the protocol.

use std::sync::Arc;

use axum::response::{IntoResponse, Response};
use http::{HeaderMap, StatusCode, header};
use rmcp::ErrorData;
use rmcp::model::{
    CallToolResult, ErrorCode, ProtocolVersion, RequestId, RequestMetaObject, ResultType,
};
use rmcp::transport::common::http_header::{
    HEADER_MCP_METHOD, HEADER_MCP_NAME, HEADER_MCP_PROTOCOL_VERSION, HEADER_SESSION_ID,
    JSON_MIME_TYPE,
};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio_util::sync::CancellationToken;

use crate::serve::calls::{Asked, Caller};
use crate::serve::message::{self, Held};
use crate::serve::state::State;
use crate::util::detached;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Message<'a> {
    jsonrpc: &'a str,
    id: RequestId,
    method: &'a str,
    #[serde(borrow)]
    params: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params<'a> {
    name: String,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    #[serde(rename = "_meta", default)]
    meta: RequestMetaObject,
}

pub(super) struct PlainCall {
    id: RequestId,
    name: String,
    meta: RequestMetaObject,
    /// Whether it has the revision of MCP that has no handshake.
    is_stateless: bool,
}

impl PlainCall {
    /// `body` has had its arguments taken out.
    pub(super) fn parse(headers: &HeaderMap, body: &[u8]) -> Option<Self> {
        let Message {
            jsonrpc: "2.0",
            id,
            method: "tools/call",
            params,
        } = serde_json::from_slice(body).ok()?
        else {
            return None;
        };
        let Params {
            name,
            arguments,
            meta,
        } = serde_json::from_str(params.get()).ok()?;
        let is_repeated = |name| headers.get_all(name).iter().nth(1).is_some();
        let is = |name, wanted: &str| {
            !is_repeated(name) && headers.get(name).is_some_and(|value| value == wanted)
        };
        let stateless = ProtocolVersion::V_2026_07_28;
        let is_stateless = is(HEADER_MCP_PROTOCOL_VERSION, stateless.as_str());
        let fits_revision = if is_stateless {
            is(HEADER_MCP_METHOD, "tools/call")
                && is(HEADER_MCP_NAME, &name)
                && meta.missing_required_keys(&stateless).is_empty()
                && meta.protocol_version() == Some(stateless)
        } else {
            let mut earlier = ProtocolVersion::KNOWN_VERSIONS
                .iter()
                .filter(|version| version.as_str() < stateless.as_str());
            !meta
                .keys()
                .any(|key| key.starts_with("io.modelcontextprotocol/"))
                && (!headers.contains_key(HEADER_MCP_PROTOCOL_VERSION)
                    || earlier.any(|version| is(HEADER_MCP_PROTOCOL_VERSION, version.as_str())))
        };
        let is_plain = fits_revision
            && is("content-type", JSON_MIME_TYPE)
            && !is_repeated(HEADER_SESSION_ID)
            && params.get().starts_with('{')
            && arguments.is_none_or(|arguments| arguments.get() == "{}");
        is_plain.then_some(PlainCall {
            id,
            name,
            meta,
            is_stateless,
        })
    }

    pub(super) async fn answer(self, state: Arc<State>, caller: Caller, held: Held) -> Response {
        // The call has a task of its own, so that it is still recorded if its client leaves.
        let cancel = CancellationToken::new();
        let _cancel_on_leaving = cancel.clone().drop_guard();
        let (status, body) = detached(async move {
            let asked = Asked {
                id: self.id.clone(),
                name: &self.name,
                args: held.arguments().unwrap_or("{}"),
                traceparent: self.meta.get_traceparent(),
            };
            self.encode(Box::pin(state.call(&caller, asked, &cancel)).await)
        })
        .await;
        (status, [(header::CONTENT_TYPE, JSON_MIME_TYPE)], body).into_response()
    }

    fn encode(&self, result: Result<CallToolResult, ErrorData>) -> (StatusCode, Vec<u8>) {
        let mut result = match result {
            Ok(result) => result,
            Err(error) => {
                let status = if error.code == ErrorCode::HEADER_MISMATCH {
                    StatusCode::BAD_REQUEST
                } else {
                    StatusCode::OK
                };
                return (
                    status,
                    json!({"jsonrpc": "2.0", "id": self.id, "error": error})
                        .to_string()
                        .into(),
                );
            }
        };
        result.result_type = self.is_stateless.then_some(ResultType::COMPLETE);
        let wrapped = result.structured_content.take();
        let mut body = Vec::from(format!(
            r#"{{"jsonrpc":"2.0","id":{},"result":"#,
            json!(self.id)
        ));
        serde_json::to_writer(&mut body, &result).expect("a result has only text for keys");
        if let Some(structured) = wrapped.as_ref().and_then(message::wrapped) {
            body.pop();
            for part in [r#","structuredContent":"#, structured, "}"] {
                body.extend_from_slice(part.as_bytes());
            }
        }
        body.push(b'}');
        (StatusCode::OK, body)
    }
}
