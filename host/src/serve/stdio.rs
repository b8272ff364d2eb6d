//! Carries one client's messages on stdin and stdout.

use std::sync::Arc;
use std::time::Duration;
use std::{io, mem};

use rmcp::model::{
    ClientJsonRpcMessage, GetExtensions, JsonRpcMessage, RequestId, ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::io::Stdin;

use super::message::{self, Unread};
use super::state::State;
use crate::util::guarded;
use crate::util::json::early_member;
use crate::util::lines::{LineReader, LineWriter};
use crate::{Error, Reservation};

/// A line may always be this long, whatever the packages' limits.
const MIN_LINE_LIMIT: usize = 16 << 20;
/// While the client leaves this much unread, its further requests are not read either.
const MAX_BACKLOG: usize = 16 << 20;
const BOM: &[u8] = "\u{feff}".as_bytes();
const CLOSE_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Stdio {
    state: Arc<State>,
    input: LineReader<Stdin, Unread>,
    output: LineWriter,
    /// Counts the line that is arriving.
    memory: Reservation,
}

impl Stdio {
    pub(super) fn new(state: Arc<State>) -> Result<Self, Error> {
        Ok(Stdio {
            input: LineReader::new(tokio::io::stdin()),
            output: LineWriter::new(tokio::io::stdout()),
            memory: state.host.reserve(0)?,
            state,
        })
    }

    /// Answers a line that is no message, unless it is blank or a notification.
    fn parse(&mut self, mut line: Vec<u8>) -> Option<ClientJsonRpcMessage> {
        // PowerShell starts what it pipes with a byte order mark.
        if line.starts_with(BOM) {
            line.drain(..BOM.len());
        }
        let memory = mem::replace(&mut self.memory, self.state.host.reserve(0).ok()?);
        let why = match message::split(&mut line, memory) {
            Ok(held) => match serde_json::from_slice::<ClientJsonRpcMessage>(&line) {
                Ok(JsonRpcMessage::Notification(_)) if early_member(&line, "id").is_some() => {
                    "the request is not valid: its id is not a string or an integer".into()
                }
                Ok(mut message) => {
                    if let JsonRpcMessage::Request(request) = &mut message {
                        request.request.extensions_mut().insert(held);
                    }
                    return Some(message);
                }
                Err(error) => format!("the request is not valid: {error}"),
            },
            Err(why) => why.to_string(),
        };
        let id = early_member(&line, "id");
        let is_notification =
            id.is_none() && early_member(&line, "method").is_some_and(|it| it.starts_with('"'));
        let id = id.and_then(|id| serde_json::from_str(id).ok());
        match serde_json::from_slice::<IgnoredAny>(&line) {
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(_) => self.send_error(id, ErrorData::parse_error(why, None)),
            Ok(_) if is_notification => {}
            Ok(_) => self.refuse(id, why),
        }
        None
    }

    fn refuse(&self, id: Option<RequestId>, why: String) {
        self.send_error(id, ErrorData::invalid_request(why, None));
    }

    /// These are small, and count only in the backlog. rmcp would leave out an id that is not
    /// known, where JSON-RPC has null.
    fn send_error(&self, id: Option<RequestId>, error: ErrorData) {
        let line = format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "error": error}));
        _ = self.output.send(line.into());
    }

    fn answer(&self, message: ServerJsonRpcMessage) -> io::Result<()> {
        let line = encode(&message)?;
        match (self.state.host.reserve(line.capacity()), message) {
            (Ok(memory), _) => self.output.send(guarded(line, memory)),
            (Err(_), JsonRpcMessage::Response(response)) => {
                self.refuse(Some(response.id), self.state.no_memory_for("this answer"));
                Ok(())
            }
            (Err(_), _) => self.output.send(line.into()),
        }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        std::future::ready(self.answer(message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            let mut backlog = self.output.backlog();
            backlog.wait_for(|&bytes| bytes < MAX_BACKLOG).await.ok()?;
            let admit = |len| {
                let limit = self.state.catalog.get().max_request.max(MIN_LINE_LIMIT);
                message::admit(&mut self.memory, len, limit)
            };
            match self.input.next(admit).await? {
                Ok(line) => {
                    if let Some(message) = self.parse(line) {
                        return Some(message);
                    }
                }
                Err(skipped) => self.refuse(skipped.id(), skipped.why.to_string()),
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.output.close(CLOSE_PATIENCE).await;
        Ok(())
    }
}

fn encode(message: &ServerJsonRpcMessage) -> io::Result<String> {
    let text = serde_json::to_string(message)?;
    let mut line = message::unwrap(&text).unwrap_or(text);
    line.push('\n');
    line.shrink_to_fit();
    Ok(line)
}
