//! What the tests share.

pub(crate) mod bare;
pub(crate) mod cli;
pub(crate) mod files;
pub(crate) mod project;
pub(crate) mod wat;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub(crate) use loopback as server;
use serde_json::Value;
use tokio::sync::OnceCell;
use witling::{
    Crash, CrashKind, Error, GatewayRequest, Grant, Host, Inspection, Outcome, Package, Report,
    Source,
};

pub(crate) const MIB: usize = 1 << 20;

/// How long a test waits for anything. It is far more than a slow machine needs.
pub(crate) const PATIENCE_SECS: u64 = 180;

/// This is kept between runs, so that a large guest is compiled once. Its keys include a
/// fingerprint of the host's source, so a change to that source compiles everything again.
pub(crate) fn cache_dir() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache")
}

/// For tests that use no named session.
pub(crate) fn state_dir() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("state")
}

pub(crate) fn python_dir() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("python")
}

/// Makes the interpreter as a user would, once, and gives its file.
pub(crate) async fn set_up_python() -> &'static Path {
    static PATH: OnceCell<PathBuf> = OnceCell::const_new();
    let set_up = async || host().set_up_python(|_| {}).await.unwrap().unwrap();
    PATH.get_or_init(set_up).await
}

pub(crate) fn host() -> &'static Host {
    static HOST: LazyLock<Host> = LazyLock::new(|| {
        let builder = Host::builder()
            .cache_dir(cache_dir())
            .python_dir(python_dir())
            .state_dir(state_dir());
        builder.concurrency(32).build().unwrap()
    });
    &HOST
}

pub(crate) fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The file of an example or fixture.
pub(crate) fn guest_path(name: &str) -> PathBuf {
    let path = match name {
        "reactor-wat" => repository().join("guests/reactors/wat/tools.wat"),
        "subako-rust" | "subako-go" | "realm-shop" => repository().join("target/guests").join(name),
        _ => repository().join(format!("target/guests/{name}.wasm")),
    };
    assert!(path.exists(), "{name} is not built; run guests/build");
    path
}

pub(crate) async fn guest(name: &str) -> Package {
    load(Source::path(guest_path(name)).name(name)).await
}

pub(crate) async fn load(source: impl Into<Source>) -> Package {
    host().load(source).await.unwrap()
}

pub(crate) async fn load_error(source: impl Into<Source>) -> String {
    host().load(source).await.unwrap_err().to_string()
}

/// The host's methods, for tests that are not async.
pub(crate) trait Blocking {
    fn adapt(&self) -> Result<Vec<u8>, Error>;
    fn inspect(&self) -> Result<Inspection, Error>;
}

impl Blocking for Source {
    fn adapt(&self) -> Result<Vec<u8>, Error> {
        block_on(host().adapt(self.clone()))
    }

    fn inspect(&self) -> Result<Inspection, Error> {
        block_on(host().inspect(self.clone()))
    }
}

/// On another thread, since this one may be a runtime's.
fn block_on<T: Send>(work: impl Future<Output = T> + Send) -> T {
    let run = || tokio::runtime::Runtime::new().unwrap().block_on(work);
    std::thread::scope(|scope| scope.spawn(run).join().unwrap())
}

/// Waits for `ready` to give something, and fails the test if it never does.
pub(crate) async fn until<T>(what: &str, mut ready: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = ready().await {
            return found;
        }
        assert!(
            started.elapsed().as_secs() < PATIENCE_SECS,
            "gave up waiting for {what}"
        );
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// Calls a module that does the same whatever it is asked, with [`echo`] behind
/// its gateway.
pub(crate) async fn run(source: Source) -> Report {
    let call = load(source).await.call("t.run", "{}");
    call.grant(any_tool()).gateway(echo).await
}

pub(crate) fn any_tool() -> Grant {
    Grant::new().allow_tools("*")
}

pub(crate) fn one_second() -> Grant {
    any_tool().timeout(Duration::from_secs(1))
}

/// A gateway that answers with the arguments.
pub(crate) async fn echo(request: GatewayRequest) -> witling::Json {
    request.args().clone()
}

/// A JSON string of exactly `len` bytes.
pub(crate) fn json_of_len(len: usize) -> String {
    format!("\"{}\"", "x".repeat(len - 2))
}

#[track_caller]
pub(crate) fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:.2000}");
}

/// Each method panics unless the call ended in the way that it names.
pub(crate) trait Expect {
    fn text(&self) -> &str;
    fn value(&self) -> Value;
    fn error(&self) -> &str;
    fn refused(&self, part: &str);
    fn crashed(&self, kind: CrashKind, part: &str) -> &Crash;
    fn log_lines(&self) -> Vec<&str>;
}

#[track_caller]
fn unexpected(report: &Report) -> ! {
    let (outcome, logs) = (report.outcome.to_string(), report.log_lines().join("\n"));
    panic!("unexpected outcome: {outcome:.2000}\nlogs: {logs:.2000}")
}

impl Expect for Report {
    #[track_caller]
    fn text(&self) -> &str {
        match &self.outcome {
            Outcome::Ok(answer) => answer.value.as_str(),
            _ => unexpected(self),
        }
    }

    #[track_caller]
    fn value(&self) -> Value {
        serde_json::from_str(self.text()).unwrap()
    }

    #[track_caller]
    fn error(&self) -> &str {
        match &self.outcome {
            Outcome::Error(message) => message,
            _ => unexpected(self),
        }
    }

    #[track_caller]
    fn refused(&self, part: &str) {
        match &self.outcome {
            Outcome::Refused(message) => assert_contains(message, part),
            _ => unexpected(self),
        }
    }

    #[track_caller]
    fn crashed(&self, kind: CrashKind, part: &str) -> &Crash {
        match &self.outcome {
            Outcome::Crash(crash) if crash.kind == kind && crash.message.contains(part) => crash,
            _ => unexpected(self),
        }
    }

    fn log_lines(&self) -> Vec<&str> {
        self.logs.iter().map(|log| log.message.as_str()).collect()
    }
}
