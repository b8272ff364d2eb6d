//! `witling serve`, as a process, over pipes and loopback sockets.

mod access;
mod clients;
mod compiling;
mod embedded;
mod faults;
mod lifecycle;
mod listings;
mod memory;
mod page;
mod protocol;
mod recovery;
mod replicas;
mod results;
mod routes;
mod sharing;
mod stalls;
mod storage;
mod upstreams;
mod users;

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::{Value, json};

use crate::support::cli::{Cli, WITLING};
use crate::support::server::provider;
use crate::support::{assert_contains, guest_path, repository, until};

const TOKEN: &str = "s3cret";

/// Does what its function is named, with no more than a reactor needs.
const STUNTS: &str = include_str!("../../fixtures/stunts.wat");

/// Runs a shell command with the clients installed. `$0` is `tests/clients`.
pub(crate) fn with_clients(cli: &Cli, script: &str) -> Command {
    let script = format!(r#". "$0/../toolchains.sh"; use_clients; exec {script}"#);
    cli.command(
        "bash",
        &[
            "-ec",
            &script,
            repository().join("tests/clients").to_str().unwrap(),
        ],
    )
}

/// A folder with `witling.toml`, in which `%NAME` stands for the path of that guest.
fn configured(config: &str) -> Cli {
    let cli = Cli::new();
    cli.write("stunts.wat", STUNTS);
    configure(&cli, config);
    cli
}

fn configure(cli: &Cli, config: &str) {
    let expand = |word: &str| {
        word.strip_prefix('%')
            .map_or(word.into(), |name| format!("{:?}", guest_path(name)))
    };
    let lines = config
        .lines()
        .map(|line| line.split(' ').map(expand).collect::<Vec<_>>().join(" "));
    cli.write("witling.toml", lines.collect::<Vec<_>>().join("\n"));
}

/// A folder whose one package, `name`, lists `tools` and answers as they say.
fn scripted(name: &str, tools: Value) -> Cli {
    let cli = configured(&format!("packages.{name:?}.source = 'scripted'"));
    cli.write(
        "scripted/subako-package.json",
        r#"{"abi": 1, "name": "scripted"}"#,
    );
    cli.write("scripted/assets/tools.json", tools.to_string());
    cli.write(
        "scripted/module.wasm",
        std::fs::read(guest_path("fixture-scripted")).unwrap(),
    );
    cli
}

/// The lines of JSON that a process has written.
#[derive(Clone, Default)]
struct Lines(Arc<Mutex<Vec<Value>>>);

impl Lines {
    fn follow(pipe: impl Read + Send + 'static) -> Self {
        let lines = Lines::default();
        let kept = lines.clone();
        std::thread::spawn(move || {
            for line in BufReader::new(pipe).lines().map_while(Result::ok) {
                eprintln!("{line:.300}");
                kept.0
                    .lock()
                    .unwrap()
                    .extend(serde_json::from_str(&line).ok());
            }
        });
        lines
    }

    /// Takes out the first line that has all of these members.
    fn try_take(&self, members: &Value) -> Option<Value> {
        let mut lines = self.0.lock().unwrap();
        let has = |line: &Value| {
            members
                .as_object()
                .unwrap()
                .iter()
                .all(|(key, value)| line[key] == *value)
        };
        lines.iter().position(has).map(|index| lines.remove(index))
    }

    async fn take(&self, members: Value) -> Value {
        until(&members.to_string(), async || self.try_take(&members)).await
    }
}

pub(crate) struct Process(pub(crate) Child);

impl Process {
    fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.0), signal).unwrap();
    }

    async fn ended(&mut self) -> Option<i32> {
        until("the process to end", async || self.0.try_wait().unwrap())
            .await
            .code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn serving(cli: &Cli, args: &[&str]) -> Command {
    let mut command = cli.command(
        WITLING,
        &[&["serve", "--config", "witling.toml"], args].concat(),
    );
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

fn spawn(cli: &Cli, args: &[&str]) -> (Process, Lines) {
    follow(&mut serving(cli, args))
}

fn follow(command: &mut Command) -> (Process, Lines) {
    let mut child = command.spawn().unwrap();
    let log = Lines::follow(child.stderr.take().unwrap());
    (Process(child), log)
}

struct Served {
    process: Process,
    log: Lines,
    client: Client,
}

impl Served {
    /// One that wants [`TOKEN`], and whose packages have loaded.
    async fn start(cli: &Cli) -> Self {
        let served = Self::with(cli, &["--token", TOKEN]).await;
        served.until_status("GET /readyz", 200).await;
        served
    }

    async fn with(cli: &Cli, args: &[&str]) -> Self {
        Self::of(&mut serving(cli, &[&["--http", "0"], args].concat())).await
    }

    async fn of(command: &mut Command) -> Self {
        let (process, log) = follow(command);
        let listening = log.take(json!({"event": "listening"})).await;
        let client = Client::new(listening["url"].as_str().unwrap());
        Served {
            process,
            log,
            client,
        }
    }

    async fn metric(&self, name: &str) -> usize {
        let (text, name) = (self.text("GET /metrics").await, format!("witling_{name} "));
        let value = text.lines().find_map(|line| line.strip_prefix(&name));
        value.unwrap().parse().unwrap()
    }

    /// The most MiB that the process has ever had resident.
    fn peak_mib(&self) -> usize {
        self.status_mib("VmHWM:")
    }

    fn status_mib(&self, label: &str) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.0.id()));
        let status = status.unwrap();
        let mut words = status.split_whitespace().skip_while(|&it| it != label);
        words.nth(1).unwrap().parse::<usize>().unwrap() >> 10
    }

    async fn until_running(&self, calls: usize) {
        let has = async || (self.metric("calls_in_flight").await == calls).then_some(());
        until(&format!("{calls} calls"), has).await;
    }
}

impl std::ops::Deref for Served {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

/// A server on stdio, whose client has shaken hands.
struct Piped {
    process: Process,
    log: Lines,
    out: Lines,
}

impl Piped {
    async fn start(cli: &Cli, version: &str) -> Self {
        let (mut process, log) = spawn(cli, &[]);
        let out = Lines::follow(process.0.stdout.take().unwrap());
        let piped = Piped { process, log, out };
        assert_eq!(
            piped.ask(initialize(version)).await["protocolVersion"],
            version
        );
        piped.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        piped
    }

    fn send(&self, message: Value) {
        writeln!(self.process.0.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    async fn ask(&self, request: Value) -> Value {
        self.send(request.clone());
        self.out.take(json!({"id": request["id"]})).await["result"].take()
    }
}

/// Speaks HTTP, and MCP as the handshake revisions do.
#[derive(Clone)]
struct Client {
    http: reqwest::Client,
    url: String,
    token: &'static str,
    /// Where MCP is.
    endpoint: String,
}

impl Client {
    fn new(url: &str) -> Self {
        _ = rustls::crypto::CryptoProvider::clone(&provider()).install_default();
        Client {
            http: reqwest::Client::builder().no_proxy().build().unwrap(),
            url: url.into(),
            token: TOKEN,
            endpoint: "/mcp".into(),
        }
    }

    fn session(&self, name: &str) -> Self {
        Client {
            endpoint: format!("/sessions/{name}/mcp"),
            ..self.clone()
        }
    }

    fn token(&self, token: &'static str) -> Self {
        Client {
            token,
            ..self.clone()
        }
    }

    /// `line` is a method and a path.
    fn request(&self, line: &str) -> RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        let request = self.http.request(
            Method::try_from(method).unwrap(),
            format!("{}{path}", self.url),
        );
        if self.token.is_empty() {
            request
        } else {
            request.bearer_auth(self.token)
        }
    }

    async fn status(&self, line: &str) -> StatusCode {
        self.request(line).send().await.unwrap().status()
    }

    async fn until_status(&self, line: &str, status: u16) {
        let has = async || (self.status(line).await == status).then_some(());
        until(&format!("{status} from {line}"), has).await;
    }

    async fn text(&self, line: &str) -> String {
        self.request(line)
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
    }

    async fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.text(line).await).unwrap()
    }

    async fn put(&self, path: &str, body: impl Into<reqwest::Body>) -> StatusCode {
        self.request(&format!("PUT {path}"))
            .body(body)
            .send()
            .await
            .unwrap()
            .status()
    }

    fn post(&self, message: Value) -> RequestBuilder {
        self.request(&format!("POST {}", self.endpoint))
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
            .body(message.to_string())
    }

    /// Sends a request that declares `len` bytes of body, and reads nothing of the response.
    async fn send_only(&self, line: &str, len: usize, body: &str) -> tokio::net::TcpStream {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.set_recv_buffer_size(4096).unwrap();
        let address = self.url.trim_start_matches("http://");
        let mut stream = socket.connect(address.parse().unwrap()).await.unwrap();
        let request = format!(
            "{line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n\
             Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n\
             Content-Length: {len}\r\n\r\n{body}"
        );
        let sent = tokio::io::AsyncWriteExt::write_all(&mut stream, request.as_bytes());
        sent.await.unwrap();
        stream
    }

    async fn rpc(&self, method: &str, params: Value) -> Value {
        answer(self.post(request(1, method, params))).await.unwrap()
    }

    async fn call(&self, name: &str, args: Value) -> Value {
        let response = self
            .rpc("tools/call", json!({"name": name, "arguments": args}))
            .await;
        response
            .get("result")
            .unwrap_or_else(|| panic!("{response}"))
            .clone()
    }

    async fn tools(&self) -> Vec<String> {
        names(&self.rpc("tools/list", json!({})).await["result"]["tools"])
    }
}

fn request(id: u32, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

fn call(id: u32, name: &str, args: Value) -> Value {
    request(id, "tools/call", json!({"name": name, "arguments": args}))
}

fn initialize(version: &str) -> Value {
    let client = json!({"name": "test", "version": "0"});
    request(
        0,
        "initialize",
        json!({"protocolVersion": version, "capabilities": {}, "clientInfo": client}),
    )
}

async fn answer(request: RequestBuilder) -> Option<Value> {
    serde_json::from_slice(&request.send().await.ok()?.bytes().await.ok()?).ok()
}

fn names(items: &Value) -> Vec<String> {
    let items = items.as_array().unwrap_or_else(|| panic!("{items}")).iter();
    items
        .map(|item| item["name"].as_str().unwrap().into())
        .collect()
}

/// The first block of a result that is no error.
#[track_caller]
fn said(result: &Value) -> &str {
    assert_eq!(result["isError"], false, "{result}");
    result["content"][0]["text"].as_str().unwrap()
}

#[track_caller]
fn failed<'a>(result: &'a Value, part: &str) -> &'a str {
    assert_eq!(result["isError"], true, "{result}");
    let text = result["content"][0]["text"].as_str().unwrap();
    assert_contains(text, part);
    text
}

/// Makes a file on which every read stalls, as one on a file server that is down does.
fn make_fifo(path: &std::path::Path) {
    assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
}

/// A bar chart, 240 by 120.
pub(crate) fn png() -> Vec<u8> {
    let is_bar =
        |x: u32, y: u32| x % 40 >= 8 && 120 - y < [30, 55, 45, 80, 70, 105][x as usize / 40];
    let color = |x, y| {
        image::Rgb(if is_bar(x, y) {
            [36_u8, 80, 184]
        } else {
            [255; 3]
        })
    };
    let mut bytes = std::io::Cursor::new(Vec::new());
    image::RgbImage::from_fn(240, 120, color)
        .write_to(&mut bytes, image::ImageFormat::Png)
        .unwrap();
    bytes.into_inner()
}
