//! A connection to an MCP server behind the gateway.
//!
//! A [`Connection`] keeps `links`, each of which is one `link` after another.
//! On a link, rmcp speaks the protocol, to a child
//! `process` or over the `transport` for HTTP. Both pass what they carry through `message`.
//! `results` turns what the server answers into an outcome.

mod failure;
mod link;
mod links;
mod message;
mod process;
mod results;
mod transport;

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::ServiceError;
use rmcp::model::{CallToolRequest, CallToolRequestParams, JsonObject, PaginatedRequestParams};

use super::{Address, Upstream};
use crate::api::Host;
use crate::context::GatewayRequest;
use crate::types::{Error, Level, Outcome, Tool};
use crate::util::json::tree_size;
use crate::util::lock;
use failure::Failure;
use links::Links;
use message::{Arguments, MAX_TREE};

/// The time for starting and listing together. `npx` may have to download the server.
const LISTING_TIMEOUT: Duration = Duration::from_secs(60);

/// One connection to an [`Upstream`], which any number of [routers](crate::Router) can share.
///
/// It connects when it is first needed, and again if the server goes away, stops answering, or needs
/// a secret that has changed. Clones are cheap, and the connection ends with the last of them.
#[derive(Clone)]
pub struct Connection(Arc<Inner>);

struct Inner {
    upstream: Upstream,
    host: Host,
    links: Links,
    /// The server's last good list.
    tools: Mutex<Option<Arc<[Tool]>>>,
}

impl Connection {
    /// A connection that has not been made yet. `host` supplies the trusted certificates.
    pub fn new(host: &Host, upstream: &Upstream) -> Self {
        Connection(Arc::new(Inner {
            upstream: upstream.clone(),
            host: host.clone(),
            links: Links::default(),
            tools: Mutex::default(),
        }))
    }

    /// The server that this connects to.
    pub fn upstream(&self) -> &Upstream {
        &self.0.upstream
    }

    /// Asks the server for its tools, which routers offer from then on.
    ///
    /// # Errors
    ///
    /// Fails with [`Error::Upstream`] if the server cannot be reached, or does not answer within a
    /// minute. The connection then keeps the last list that it got.
    pub async fn refresh(&self) -> Result<(), Error> {
        self.0.links.forget_idle();
        let listed = tokio::time::timeout(LISTING_TIMEOUT, self.list()).await;
        let tools = listed.unwrap_or(Err(Failure::Timeout(LISTING_TIMEOUT)));
        let tools = tools.map_err(|failure| Error::Upstream {
            upstream: self.upstream().name().into(),
            message: failure.summary(),
            source: failure.into(),
        })?;
        *lock(&self.0.tools) = Some(tools.into());
        Ok(())
    }

    pub(super) fn tools(&self) -> Option<Arc<[Tool]>> {
        lock(&self.0.tools).clone()
    }

    async fn list(&self) -> Result<Vec<Tool>, Failure> {
        let link = self.0.links.shared(&self.0.host, self.upstream()).await?;
        let (mut all, mut cursor, mut size) = (Vec::new(), None, 0);
        loop {
            let params = PaginatedRequestParams::default().with_cursor(cursor);
            let page = link.peer().list_tools(Some(params));
            let mut page = link.await_answer(None, page).await?;
            for tool in &mut page.tools {
                tool.description.get_or_insert_default();
            }
            let json = serde_json::to_string(&page.tools).unwrap_or_default();
            // rmcp keeps the tree of every page.
            size += tree_size(&json);
            if size > MAX_TREE.bytes() {
                return Err(Failure::LongList);
            }
            all.push(json);
            cursor = page.next_cursor;
            if cursor.is_none() {
                break;
            }
        }
        let items = all
            .iter()
            .filter_map(|page| page.strip_prefix('[')?.strip_suffix(']'));
        let items: Vec<_> = items.filter(|items| !items.is_empty()).collect();
        let json = format!("[{}]", items.join(","));
        Tool::parse_list(json.as_bytes()).ok_or(Failure::MalformedList)
    }

    /// A guest learns only that the server failed. The cause is for the operator, in the log.
    pub(super) async fn call(&self, request: GatewayRequest) -> Outcome {
        let name = self.upstream().name();
        let context = request.context.clone();
        let request = match self.translate(request) {
            Ok(request) => request,
            Err(why) => return Outcome::Refused(why),
        };
        let deadline = context.deadline.at();
        let sent = async {
            let link = self
                .0
                .links
                .for_call(&self.0.host, self.upstream(), &context)
                .await?;
            Ok(link.call(request, deadline).await?)
        };
        let failure = match sent.await {
            Ok(result) => {
                let images = &self.0.host.runtime().images;
                match results::outcome(message::unshield(result), images, &context).await {
                    Ok(outcome) => return outcome,
                    Err(failure) => failure,
                }
            }
            Err(Failure::Service(ServiceError::McpError(error))) => {
                return Outcome::Error(error.message.into());
            }
            Err(failure) => failure,
        };
        let cause = format!("upstream {name}: {}", failure.summary());
        context.logs.push(Level::Warn, cause);
        Outcome::Error(format!("{name} could not be reached"))
    }

    /// The guest's request as MCP has it. An error is for the guest.
    fn translate(&self, request: GatewayRequest) -> Result<CallToolRequest, String> {
        let mut params = CallToolRequestParams::new(request.tool().to_owned());
        let GatewayRequest { args, context, .. } = request;
        let session = context.session.as_ref().and_then(|session| session.name());
        let meta = |name: &str| JsonObject::from_iter([("witling/session".into(), name.into())]);
        params.meta = session.map(|name| meta(name).into());
        if args.as_str() == "null" {
            return Ok(CallToolRequest::new(params));
        }

        let misfit = || format!("the tools of {} take an object", self.upstream().name());
        if !args.as_str().starts_with('{') {
            return Err(misfit());
        }
        // Over HTTP, a tool can ask for some of its arguments in headers. rmcp finds those in a
        // tree, of which it makes a copy.
        let needs_tree = matches!(self.upstream().address, Address::Url { .. });
        let trees = if needs_tree {
            2 * tree_size(args.as_str())
        } else {
            0
        };
        let memory = context.reserve(args.as_str().len() + trees);
        let memory = memory.map_err(|busy| busy.to_string())?;
        params.arguments = Some(if needs_tree {
            args.decode().map_err(|_| misfit())?
        } else {
            JsonObject::new()
        });
        let mut request = CallToolRequest::new(params);
        request
            .extensions
            .insert(Arguments(Arc::new((args, memory))));
        Ok(request)
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Connection")
            .field(&self.upstream().name())
            .finish()
    }
}
