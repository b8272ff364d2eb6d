//! A server as a process, with this one as its clients.

use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use reqwest::{Method, RequestBuilder};
use rustix::process::{Resource, getrlimit, setrlimit};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use wasmtime::Result;

/// The unit of CPU time in `/proc`.
const TICK: Duration = Duration::from_millis(10);

/// A reactor that imports nothing, and answers `"first"`.
pub(crate) const IDLE: &str = r#"(module
  (memory (export "memory") 1)
  (data (i32.const 0) "{\"result\":\"first\"}")
  (func (export "embabel_alloc") (param i32) (result i32) (i32.const 64))
  (func (export "embabel_dispatch") (param i32 i32 i32 i32) (result i64) (i64.const 18)))"#;

pub(crate) struct Server {
    process: Child,
    client: Client,
}

/// One client of a server, with connections of its own.
pub(crate) struct Client {
    http: reqwest::Client,
    pub(crate) address: SocketAddr,
    token: Option<&'static str>,
}

/// `witling serve` in `dir`, with `config` as its configuration. It lacks only a port.
pub(crate) fn witling(dir: &Path, config: &str) -> Result<Command> {
    fs::create_dir_all(dir)?;
    fs::write(dir.join("idle.wat"), IDLE)?;
    fs::write(dir.join("witling.toml"), config)?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_witling"));
    command
        .current_dir(dir)
        .env("WITLING_STATE_DIR", dir.join("state"))
        .env("WITLING_CACHE_DIR", dir.join("cache"))
        .stderr(fs::File::create(dir.join("log"))?)
        .args(["serve", "--config", "witling.toml", "--http"]);
    Ok(command)
}

pub(crate) fn message(method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string()
}

pub(crate) fn call(tool: &str, args: Value) -> String {
    message("tools/call", json!({"name": tool, "arguments": args}))
}

impl Server {
    /// Gives `command` a port as its last argument, and waits until it no longer says that it is
    /// unready.
    pub(crate) async fn start(command: &mut Command) -> Result<Self> {
        let mut limit = getrlimit(Resource::Nofile);
        limit.current = limit.maximum;
        setrlimit(Resource::Nofile, limit)?;
        _ = rustls::crypto::CryptoProvider::clone(&loopback::provider()).install_default();
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let server = Server {
            client: Client::new(address)?,
            process: command.arg(address.port().to_string()).spawn()?,
        };
        let started = Instant::now();
        while started.elapsed() < Duration::from_secs(300) {
            let response = server.request(Method::GET, "/readyz").send().await;
            if response.is_ok_and(|response| response.status() != 503) {
                return Ok(server);
            }
            sleep(Duration::from_millis(2)).await;
        }
        wasmtime::bail!("{command:?} did not start")
    }

    /// User and system time, of all its threads.
    pub(crate) fn cpu(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.process.id()))?;
        let fields: Vec<_> = stat.rsplit(") ").next().unwrap().split(' ').collect();
        Ok(TICK * (fields[11].parse::<u32>()? + fields[12].parse::<u32>()?))
    }

    /// The bytes that it has resident. Its files in memory count whole, whether or not they are mapped.
    pub(crate) fn memory(&self) -> Result<u64> {
        let mut bytes = (self.status("VmRSS")? - self.status("RssShmem")?) << 10;
        for file in fs::read_dir(format!("/proc/{}/fd", self.process.id()))? {
            let path = file?.path();
            if path
                .read_link()
                .is_ok_and(|name| name.to_string_lossy().starts_with("/memfd:"))
            {
                bytes += path.metadata()?.len();
            }
        }
        Ok(bytes)
    }

    /// A figure from the process's status, such as `VmHWM` in KiB.
    pub(crate) fn status(&self, name: &str) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let words = status.split_whitespace();
        let mut rest = words.skip_while(|word| word.strip_suffix(':') != Some(name));
        Ok(rest.nth(1).unwrap_or_default().parse()?)
    }
}

impl Client {
    pub(crate) fn new(address: SocketAddr) -> Result<Self> {
        let http = reqwest::Client::builder().no_proxy().build()?;
        Ok(Client {
            http,
            address,
            token: None,
        })
    }

    pub(crate) fn with_token(&self, token: &'static str) -> Result<Self> {
        Ok(Client {
            token: Some(token),
            ..Client::new(self.address)?
        })
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("http://{}{path}", self.address);
        self.token
            .iter()
            .fold(self.http.request(method, url), RequestBuilder::bearer_auth)
    }

    pub(crate) async fn get(&self, path: &str) -> Result<bytes::Bytes> {
        let response = self.request(Method::GET, path).send().await?;
        Ok(response.error_for_status()?.bytes().await?)
    }

    pub(crate) async fn put(&self, path: &str, body: Vec<u8>) -> Result<()> {
        let response = self.request(Method::PUT, path).body(body).send().await?;
        Ok(response.error_for_status().map(drop)?)
    }

    /// The result of an MCP message, unless it is any kind of failure.
    pub(crate) async fn mcp(&self, path: &str, message: String) -> Result<Value> {
        let request = self
            .request(Method::POST, path)
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
            .body(message);
        let mut response: Value = serde_json::from_slice(&request.send().await?.bytes().await?)?;
        let result = &response["result"];
        wasmtime::ensure!(
            result.is_object() && result["isError"] != true,
            "{response}"
        );
        Ok(response["result"].take())
    }

    /// Calls a tool that answers as [`IDLE`] does.
    pub(crate) async fn call(&self, path: &str, tool: &str) -> Result<()> {
        let result = self.mcp(path, call(tool, json!({}))).await?;
        wasmtime::ensure!(result["content"][0]["text"] == "first", "{result}");
        Ok(())
    }
}

impl std::ops::Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
