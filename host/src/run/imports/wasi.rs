//! The parts of WASI that Wasmtime serves: the environment, stdio, clocks and randomness.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use crate::context::{CallContext, Logs, Stream};
use crate::types::Limits;

/// Gives a guest its granted variables, sends its output to the log, and denies it sockets.
pub(crate) fn context(call: &CallContext) -> WasiCtxBuilder {
    let mut ctx = WasiCtxBuilder::new();
    for (name, value) in call.grant.variables() {
        ctx.env(name, value);
    }
    ctx.allow_blocking_current_thread(true)
        .stdout(Pipe(call.logs.clone(), Stream::Stdout))
        .stderr(Pipe(call.logs.clone(), Stream::Stderr))
        .max_random_size(Limits::RANDOM_BYTES.bytes() as u64)
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false);
    ctx
}

/// Stdout or stderr. It never blocks and never fails, however much is dropped.
#[derive(Clone)]
struct Pipe(Logs, Stream);

impl OutputStream for Pipe {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.0.write(self.1, &bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(Limits::LOGS.bytes())
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Pipe {
    async fn ready(&mut self) {}
}

impl StdoutStream for Pipe {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }
}

impl IsTerminal for Pipe {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl AsyncWrite for Pipe {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.0.write(self.1, buf);
        Poll::Ready(Ok(buf.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
