//! The parts of WASI that Wasmtime serves: the environment, stdio, clocks and randomness.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use crate::context::{CallContext, Stream};
use crate::types::Limits;

/// Gives a guest its granted variables, sends its output to the log, and denies it sockets.
pub(crate) fn context(call: &CallContext) -> WasiCtxBuilder {
    let mut ctx = WasiCtxBuilder::new();
    for (name, value) in call.grant.variables() {
        ctx.env(name, value);
    }
    ctx.allow_blocking_current_thread(true)
        .stdout(Pipe::to_log(call, Stream::Stdout))
        .stderr(Pipe::to_log(call, Stream::Stderr))
        .max_random_size(Limits::RANDOM_BYTES.bytes() as u64)
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false);
    ctx
}

type Sink = dyn Fn(&[u8]) -> wasmtime::Result<()> + Send + Sync;

/// Stdout or stderr. It never blocks, and an error of its sink ends the call.
#[derive(Clone)]
pub(crate) struct Pipe(pub(crate) Arc<Sink>);

impl Pipe {
    fn to_log(call: &CallContext, stream: Stream) -> Self {
        let (logs, transcript) = (call.logs.clone(), call.transcript.clone());
        Pipe(Arc::new(move |bytes| {
            match &transcript {
                Some(transcript) => transcript.print(bytes),
                None => logs.write(stream, bytes),
            }
            Ok(())
        }))
    }
}

impl OutputStream for Pipe {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.0(&bytes).map_err(StreamError::Trap)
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
        Poll::Ready(self.0(buf).map(|()| buf.len()).map_err(io::Error::other))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
