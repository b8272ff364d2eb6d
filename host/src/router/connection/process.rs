//! A server that is a child process, and speaks on its stdin and stdout.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleClient};
use tokio::process::{Child, ChildStdout, Command};

use super::message;
use crate::api::Host;
use crate::types::Reservation;
use crate::util::json::member;
use crate::util::lines::{LineReader, LineWriter};

/// A server that leaves this much unread is sent no more.
const MAX_BACKLOG: usize = 64 << 20;
const CLOSE_PATIENCE: Duration = Duration::from_secs(1);

/// Leads the server's process group, and ends that group once its own stdin closes. The kernel
/// closes that pipe however we end, even by SIGKILL, when none of our own code can run.
const WATCHDOG: &str = "trap '' TERM; read _; kill -s TERM 0; sleep 1; kill -s KILL 0";

/// Dropping it ends the server, and whatever the server has started.
pub(super) struct Process {
    host: Host,
    input: LineWriter,
    output: LineReader<ChildStdout, io::Error>,
    /// Counts the line that is arriving.
    memory: Reservation,
    _children: (Child, Option<Child>),
}

impl Process {
    /// This blocks until the program has been read from its disk.
    pub(super) fn spawn(host: Host, mut command: Command) -> io::Result<Self> {
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG])
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .ok();
        match watchdog.as_ref().and_then(Child::id) {
            Some(leader) => command.process_group(leader.cast_signed()),
            // A container may have no shell. Its processes all end with it.
            None => command.kill_on_drop(true),
        };
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        Ok(Process {
            input: LineWriter::new(server.stdin.take().expect("it is piped")),
            output: LineReader::new(server.stdout.take().expect("it is piped")),
            memory: host.reserve(0).map_err(io::Error::other)?,
            host,
            _children: (server, watchdog),
        })
    }

    fn parse(&mut self, line: &[u8]) -> Option<ServerJsonRpcMessage> {
        let line = str::from_utf8(line).ok()?;
        match message::shield(line, &mut self.memory) {
            Ok(text) => serde_json::from_str(&text).ok(),
            Err(why) => Some(unread(
                serde_json::from_str(member(line, &["id"])?).ok()?,
                &why,
            )),
        }
    }
}

impl Transport<RoleClient> for Process {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        std::future::ready(if *self.input.backlog().borrow() > MAX_BACKLOG {
            Err(io::Error::other("it is not reading its requests"))
        } else {
            message::encode(&self.host, &message).and_then(|line| self.input.send(line))
        })
    }

    /// Lines that are not messages are passed over, since servers do print banners to stdout.
    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let admit = |len| message::admit(&mut self.memory, len);
            let message = match self.output.next(admit).await? {
                Ok(line) => self.parse(&line),
                Err(skipped) => skipped.id().map(|id| unread(id, &skipped.why)),
            };
            _ = self.memory.resize(0);
            if message.is_some() {
                return message;
            }
            tokio::task::consume_budget().await;
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.input.close(CLOSE_PATIENCE).await;
        Ok(())
    }
}

/// Stands for an answer that could not be taken, so that its call does not wait for it.
fn unread(id: RequestId, why: &io::Error) -> ServerJsonRpcMessage {
    let message = format!("the server's answer was dropped: {why}");
    JsonRpcMessage::error(ErrorData::internal_error(message, None), Some(id))
}
