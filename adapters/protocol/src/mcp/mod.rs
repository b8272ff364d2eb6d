//! The client's side of MCP on stdio, in the revision that has no handshake.
//!
//! A request is sent only once the last has been answered, and nothing else is
//! ever sent: a Go guest's only thread would block on it.

mod object;
mod results;

use crate::input::Input;
use crate::json::quote;
use crate::lines::Lines;
use crate::{Size, Violation};
use object::Object;
pub use results::{Block, Reply, Tool};

const REVISION: &str = "2026-07-28";

#[derive(Clone, Copy)]
enum Method {
    Discover,
    List,
    Call,
}

impl Method {
    fn name(self) -> &'static str {
        match self {
            Method::Discover => "server/discover",
            Method::List => "tools/list",
            Method::Call => "tools/call",
        }
    }
}

/// One run of a Subako module, which either lists its tools or calls one.
pub struct Client {
    /// The requests that the guest has yet to read.
    pub stdin: Input,
    stdout: Lines,
    /// The limit on all of stdout.
    limit: Size,
    written: usize,
    /// The request that is waiting for its answer.
    id: u32,
    method: Method,
    listed: Vec<results::Tool>,
    reply: Option<Reply>,
}

impl Client {
    /// A client that has sent nothing yet, and that takes up to `limit` from stdout.
    pub fn new(limit: Size) -> Self {
        Client {
            stdin: Input::default(),
            stdout: Lines::new(limit.bytes()),
            limit,
            written: 0,
            id: 0,
            method: Method::Discover,
            listed: Vec::new(),
            reply: None,
        }
    }

    /// Asks for the list of tools.
    pub fn list(&mut self) {
        self.send(Method::Discover, &[]);
    }

    /// Calls a tool. `args` is the text of a JSON object.
    pub fn call(&mut self, tool: &str, args: &str) {
        let params = [r#""name":"#, &quote(tool), r#","arguments":"#, args, ","];
        self.send(Method::Call, &params);
    }

    /// `params` are the pieces of the members that come before `_meta`.
    fn send(&mut self, method: Method, params: &[&str]) {
        (self.id, self.method) = (self.id + 1, method);
        let (id, method) = (self.id, method.name());
        let head = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{{"#);
        let tail = [
            r#""_meta":{"io.modelcontextprotocol/protocolVersion":""#,
            REVISION,
            r#"","io.modelcontextprotocol/clientCapabilities":{}}}}"#,
        ];
        self.stdin.push_line(&[&[&*head], params, &tail].concat());
    }

    /// Whether the last answer has arrived.
    pub fn is_done(&self) -> bool {
        self.reply.is_some()
    }

    /// Takes a write to stdout. What follows the last answer is ignored.
    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Violation> {
        let room = self.limit.bytes() - self.written;
        let (mut allowed, excess) = bytes.split_at(bytes.len().min(room));
        self.written += allowed.len();
        while let Some(line) = self.stdout.next(&mut allowed) {
            self.line(&line)?;
            if self.is_done() {
                return Ok(());
            }
        }
        if !excess.is_empty() {
            return Err(Violation::Output(format!(
                "the module wrote more than the limit of {} to stdout; \
                 a large result belongs in a file",
                self.limit
            )));
        }
        Ok(())
    }

    /// Ends the conversation, once the guest has stopped.
    pub fn finish(&mut self) -> Result<Reply, Violation> {
        if let Some(line) = self.stdout.finish() {
            self.line(&line)?;
        }
        let method = self.method.name();
        let silent =
            || Violation::Protocol(format!("the module exited without answering {method}"));
        self.reply.take().ok_or_else(silent)
    }

    fn line(&mut self, line: &[u8]) -> Result<(), Violation> {
        let message = str::from_utf8(line).ok().and_then(Object::parse);
        let message = message.filter(|message| message.text("jsonrpc").as_deref() == Some("2.0"));
        let Some(message) = message else {
            let start = quote(&String::from_utf8_lossy(&line[..line.len().min(200)]));
            return Err(Violation::Protocol(format!(
                "a line on stdout is not a JSON-RPC message: {start}; logs belong on stderr"
            )));
        };
        let method = self.method.name();
        self.message(&message).map_err(|problem| {
            Violation::Protocol(format!("the module answered {method} with {problem}"))
        })
    }

    /// An error says what came in place of a good answer.
    fn message(&mut self, message: &Object<'_>) -> Result<(), String> {
        match (message.text("method"), message.json("id")) {
            (Some(_), None) => return Ok(()),
            (Some(method), Some(_)) => return Err(format!("a request of its own, {method}")),
            (None, _) => {}
        }
        if let Some(error) = message.json("error") {
            return Err(format!("the JSON-RPC error {error}"));
        }
        match message.json("id") {
            Some(id) if id.parse() == Ok(self.id) => {}
            id => return Err(format!("the id {}, not {}", id.unwrap_or("null"), self.id)),
        }
        let result = message.json("result").and_then(Object::parse);
        let result = result.ok_or("a result that is not an object")?;
        if let Some(kind) = result.json("resultType")
            && result.text("resultType").as_deref() != Some("complete")
        {
            return Err(format!("the resultType {kind}, not \"complete\""));
        }

        match self.method {
            Method::Discover => {
                if let Some(revisions) = result.json("supportedVersions")
                    && !revisions.contains(REVISION)
                {
                    return Err(format!("the revisions {revisions}, and not {REVISION}"));
                }
                self.send(Method::List, &[]);
            }
            Method::List => {
                self.listed.extend(results::tools(&result)?);
                match result
                    .json("nextCursor")
                    .filter(|cursor| *cursor != r#""""#)
                {
                    Some(cursor) => self.send(Method::List, &[r#""cursor":"#, cursor, ","]),
                    None => self.reply = Some(Reply::Tools(std::mem::take(&mut self.listed))),
                }
            }
            Method::Call => self.reply = Some(results::call(&result)?),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::DEFAULT_PAYLOAD;

    const MAX_PAYLOAD: usize = DEFAULT_PAYLOAD.bytes();

    /// Takes the one request that is waiting, and answers it.
    fn answer(client: &mut Client, result: Value) -> Value {
        let request: Value = serde_json::from_slice(client.stdin.unread()).unwrap();
        client.stdin.consume(client.stdin.unread().len());
        let response = json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
        client.write(format!("{response}\r\n").as_bytes()).unwrap();
        request
    }

    #[test]
    fn a_listing_discovers_and_then_follows_cursors() {
        let mut client = Client::new(DEFAULT_PAYLOAD);
        client.list();
        let page = |name: &str, next: Value| json!({"tools": [{"name": name}], "nextCursor": next});
        let requests = [json!({}), page("a", json!("p\n2")), page("b", Value::Null)];
        let requests = requests.map(|result| answer(&mut client, result));

        let methods = requests
            .each_ref()
            .map(|request| request["method"].as_str().unwrap());
        assert_eq!(methods, ["server/discover", "tools/list", "tools/list"]);
        let cursors = requests
            .each_ref()
            .map(|request| request["params"].get("cursor"));
        assert_eq!(cursors, [None, None, Some(&json!("p\n2"))]);
        for request in &requests {
            let meta = &request["params"]["_meta"];
            assert_eq!(meta["io.modelcontextprotocol/protocolVersion"], REVISION);
            assert_eq!(
                meta["io.modelcontextprotocol/clientCapabilities"],
                json!({})
            );
        }
        assert!(matches!(client.finish(), Ok(Reply::Tools(tools)) if tools.len() == 2));
        assert_eq!(client.stdin.unread(), b"");
    }

    #[test]
    fn stdout_may_be_one_mebibyte_up_to_the_answer() {
        let answer = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;
        let padded = |len: usize| format!("{answer}{}\nmore", " ".repeat(len - answer.len() - 1));
        let write = |len| {
            let mut client = Client::new(DEFAULT_PAYLOAD);
            client.call("a", "{}");
            client.write(padded(len).as_bytes())
        };
        assert_eq!(write(MAX_PAYLOAD), Ok(()));
        assert!(matches!(write(MAX_PAYLOAD + 1), Err(Violation::Output(_))));
    }
}
