//! A program written against the first release, which uses every public item of its library.
//!
//! It compiles and passes at commit 78c6a96. Every later release must run it unchanged, so a
//! failure here is a fault in the library, and never a reason to edit this file.

#![allow(
    clippy::type_complexity,
    reason = "the types are spelt out to check them"
)]

use std::fmt::{Debug, Display};
use std::fs;
use std::hash::Hash;
use std::io::{self, Read, Seek};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use witling::{
    Abi, AdaptError, Answer, Call, Config, Content, Crash, CrashKind, CredentialRequest, Error,
    Event, Gateway, GatewayRequest, Grant, Host, HostBuilder, Image, Inspection, Json, Level, Log,
    Outcome, Package, PackageConfig, Provenance, Report, ResolveError, Router, Schedule, Secret,
    Server, Session, SessionUsage, Source, Tool, ToolTarget, TypedComponent, Upstream, VolumeEntry,
    VolumeFile, WIT,
};
use witling_adapters::{Adapter, FINGERPRINT, MAX_MODULE_BYTES, Mode, Outline};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// `t.echo` answers with its arguments, and `t.relay` passes them to the gateway as a request.
const TOOLS: &str = include_str!("../../guests/reactors/wat/tools.wat");
/// It logs its arguments, and answers with them.
const ECHO: &str = include_str!("../fixtures/echo.wat");

#[tokio::main]
async fn main() -> Result {
    let dir = tempfile::tempdir()?;
    let builder: HostBuilder = Host::builder()
        .cache_dir(dir.path().join("cache"))
        .without_cache();
    let builder = builder
        .state_dir(dir.path().join("state"))
        .volume_quota(1 << 20)
        .concurrency(2);
    let missing = builder
        .clone()
        .ca_cert(dir.path().join("none.pem"))
        .build()
        .unwrap_err();
    assert_eq!(describe(&missing), "io");
    let host = builder.build()?;
    assert!(format!("{host:?}").contains(&format!("pooled: {}", host.is_pooled())));

    // Spawning shows that every future can be sent to another thread.
    let path = dir.path().to_owned();
    let all = async move {
        traits();
        values()?;
        packages(&host, &path).await?;
        calls(&host).await?;
        sessions(&host).await?;
        serving(&host, &path).await
    };
    tokio::spawn(all).await??;
    println!("the first release's program works");
    Ok(())
}

/// These fail to compile if a type loses a trait.
fn traits() {
    fn handle<T: Clone + Debug + Send + Sync + Unpin + 'static>() {}
    fn value<T: Clone + Debug + Eq + Send + Sync + 'static>() {}
    fn key<T: Copy + Debug + Display + Eq + Hash>() {}
    fn sendable<T: Debug + Send + Sync + 'static>() {}
    fn error<T: std::error::Error + Send + Sync + 'static>() {}
    fn serialises<T: Serialize>() {}
    fn round_trips<T: Serialize + DeserializeOwned>() {}
    fn compares<T: PartialEq>() {}

    handle::<(
        Host,
        HostBuilder,
        Package,
        Session,
        Source,
        Grant,
        Router,
        Report,
    )>();
    handle::<(
        Config,
        PackageConfig,
        Upstream,
        Inspection,
        TypedComponent,
        Adapter,
        Outline,
    )>();
    value::<(
        Outcome,
        Answer,
        Content,
        Crash,
        Log,
        Image,
        Json,
        Tool,
        ToolTarget,
        Secret,
    )>();
    value::<(
        Schedule,
        SessionUsage,
        VolumeEntry,
        Provenance,
        ResolveError,
        Mode,
    )>();
    sendable::<(
        Call,
        Server,
        GatewayRequest,
        CredentialRequest,
        VolumeFile,
        Event<'static>,
    )>();
    key::<Abi>();
    key::<CrashKind>();
    key::<Level>();
    error::<Error>();
    error::<AdaptError>();
    error::<ResolveError>();
    serialises::<(Report, Outcome, Tool, SessionUsage, VolumeEntry)>();
    round_trips::<(Json, Schedule)>();
    compares::<Upstream>();
    let _: fn() -> std::result::Result<Host, Error> = Host::new;
    let _: (Grant, Router, Config, Adapter, Outline) = Default::default();
    let _: fn(Image) -> (&'static str, u32, u32, Vec<u8>) =
        |image| (image.mime_type, image.width, image.height, image.data);
    let _: fn(Content) -> Option<Image> = |content| match content {
        Content::Image(image) => Some(image),
        _ => None,
    };
    // This would read the test's own stdin.
    let _stdio = |server: Server| tokio::spawn(server.stdio(async {}));
}

fn describe(error: &Error) -> &'static str {
    match error {
        Error::Io { path, cause, .. }
            if !path.exists() && cause.kind() == io::ErrorKind::NotFound =>
        {
            "io"
        }
        Error::State { path, cause, .. } if path.exists() && cause.raw_os_error().is_some() => {
            "state"
        }
        Error::Package {
            package, message, ..
        } if error.to_string() == format!("{package}: {message}") => "package",
        Error::Listing {
            package, outcome, ..
        } if !package.is_empty() && matches!(**outcome, Outcome::Crash(_)) => "listing",
        Error::Session {
            session,
            kind: io::ErrorKind::InvalidInput,
            message,
            ..
        } if session != message => "session",
        Error::Config {
            path,
            line: 1,
            message,
            excerpt,
            ..
        } if path.exists() && message != excerpt => "config",
        Error::Upstream {
            upstream, message, ..
        } if upstream != message => "upstream",
        Error::Grant(message) | Error::Serve(message) | Error::Start(message)
            if !message.is_empty() =>
        {
            "text"
        }
        Error::Json(cause) if cause.is_eof() => "json",
        _ => "something else",
    }
}

fn values() -> Result {
    assert!(WIT.contains("package witling:tool@0.1.0"));
    let json = Json::new(" [1.10] ")?;
    assert_eq!(
        (json.as_str(), json.decode::<[f64; 1]>()?),
        ("[1.10]", [1.1])
    );
    assert_eq!(
        String::from(Json::encode("a")?),
        Json::from(json!("a")).to_string()
    );
    assert_eq!(describe(&Json::new("[").unwrap_err()), "json");

    let mut answer = Answer::from(json.clone());
    answer.content.push(Content::Text("note".into()));
    assert_ne!(Outcome::from(answer), Outcome::from(json.clone()));
    assert_eq!(
        Outcome::from(Err::<Json, _>("no")),
        Outcome::Error("no".into())
    );
    assert_eq!(Outcome::from(json!(1)).to_string(), "1");
    use CrashKind::{Exit, Memory, Output, Protocol, Timeout, Trap};
    let kinds = [Trap, Exit, Protocol, Timeout, Memory, Output].map(|kind| kind.to_string());
    assert_eq!(kinds.join(" "), "trap exit protocol timeout memory output");
    let mut crash = Crash::new(Trap, "first");
    (crash.kind, crash.message, crash.stderr) = (Exit, "second".into(), "tail".into());
    assert_eq!(Outcome::from(crash).to_string(), "crash (exit): second");
    assert!([Level::Debug, Level::Info, Level::Warn, Level::Error].is_sorted());

    let mut tool = Tool::new("a", "Does it.", json);
    tool.output_schema = Some(tool.input_schema.clone());
    tool.extra.insert(
        "title".into(),
        Json::encode(&(&tool.name, &tool.description))?,
    );
    assert_eq!(json!(tool)["title"], json!(["a", "Does it."]));

    use Abi::{Cli, Command, CommandVerb, Native, Reactor, Script, Subako};
    for abi in [Native, Reactor, Command, CommandVerb, Subako, Cli, Script] {
        assert_eq!(abi.name().parse::<Abi>()?, abi);
    }
    assert!(matches!("jvm".parse::<Abi>(), Err(AdaptError::UnknownAbi(name)) if name == "jvm"));
    assert!(matches!(Abi::probe(b""), Err(AdaptError::Empty)));
    assert!(matches!(Abi::probe(b"text"), Err(AdaptError::NotWasm)));
    let _: [fn(String) -> AdaptError; 3] = [
        AdaptError::Invalid,
        AdaptError::TooLarge,
        AdaptError::Encode,
    ];

    let wasm = wat::parse_str(ECHO)?;
    for mode in [Mode::Reusable, Mode::OneCall] {
        let component = Adapter::new()
            .abi(Reactor)
            .name("echo")
            .mode(mode)
            .adapt(&wasm)?;
        let Outline {
            imports,
            exports,
            adapted_from,
            ..
        } = Outline::read(&component)?;
        assert!(!imports.is_empty() && exports.len() == 2 && adapted_from[0].abi == Reactor);
    }
    let mismatch = Adapter::new().abi(Native).adapt(&wasm).unwrap_err();
    assert!(
        matches!(mismatch, AdaptError::Mismatch { abi: Native, problem, .. } if !problem.is_empty())
    );
    assert!(wasm.len() < MAX_MODULE_BYTES && FINGERPRINT.contains('+'));
    Ok(())
}

fn write(dir: &Path, files: &[(&str, &str)]) -> Result {
    for (path, text) in files {
        fs::create_dir_all(dir.join(path).with_file_name(""))?;
        fs::write(dir.join(path), text)?;
    }
    Ok(())
}

async fn packages(host: &Host, dir: &Path) -> Result {
    let entry = json!({"namespace": "t", "name": "echo", "schedule": "0 * * * *"});
    let manifest = json!({"version": 1, "entries": [entry]}).to_string();
    write(
        dir,
        &[
            ("realm/realm.yml", "name: shop\ndescription: Sells."),
            ("realm/dist/handlers.wasm", ECHO),
            ("realm/dist/manifest.json", &manifest),
            (
                "bundle/subako-package.json",
                r#"{"abi": 1, "name": "packed"}"#,
            ),
            ("bundle/module.wasm", ECHO),
        ],
    )?;
    let source = Source::path(dir.join("realm"))
        .abi(Abi::Reactor)
        .preinit(false);
    assert_eq!(source.find_name(), "shop");
    let package = host.load(source.clone()).await?;
    assert_eq!(
        (package.name(), package.description()),
        ("shop", Some("Sells."))
    );
    assert_eq!(
        (package.abi(), package.is_preinitialised()),
        (Abi::Reactor, false)
    );
    assert_eq!(
        (package.tools().await?.len(), package.warnings()),
        (1, &[][..])
    );

    let found: Inspection = host.inspect(dir.join("realm")).await?;
    assert_eq!(
        (&*found.name, found.abi, &*found.digest),
        ("shop", Abi::Reactor, package.digest())
    );
    assert_eq!(
        (found.imports.len(), found.exports.len(), found.assets),
        (1, 3, 0)
    );
    assert!(
        !(found.uses_gateway
            || found.uses_files
            || found.uses_network
            || found.interfaces.is_empty())
    );
    assert_eq!(
        (&*found.schedules[0].name, &*found.schedules[0].cron),
        ("t.echo", "0 * * * *")
    );

    let adapted = host
        .inspect(Source::bytes("adapted", host.adapt(source.clone()).await?))
        .await?;
    let Provenance { abi, digest, .. } = &adapted.adapted_from[0];
    assert!(*abi == Abi::Reactor && digest.starts_with("sha256:"));
    let TypedComponent {
        wit,
        component,
        fallbacks,
        ..
    } = host.adapt_typed(source).await?;
    assert!(wit.contains("echo") && component.starts_with(b"\0asm") && fallbacks.len() < 3);

    let packed = Source::from(dir.join("bundle")).pack()?;
    assert_eq!(
        host.inspect(Source::bytes("a", packed).name("b"))
            .await?
            .name,
        "b"
    );
    assert_eq!(Source::files().to_string(), "files");
    assert_eq!(
        describe(&host.load(Source::bytes("bad", "text")).await.unwrap_err()),
        "package"
    );
    Ok(())
}

/// Has one tool, `inner`, which calls a package from another task.
struct Nested(Package);

impl Gateway for Nested {
    async fn call(&self, request: GatewayRequest) -> Outcome {
        assert_eq!((request.package(), request.tool()), (None, "inner"));
        assert!(request.grant().has_tools() && request.caller::<u32>() == Some(&7));
        let call = self
            .0
            .call("t.echo", request.args().clone())
            .within(&request);
        tokio::spawn(call.into_future()).await.into()
    }

    fn resolve(&self, name: &str) -> std::result::Result<ToolTarget, ResolveError> {
        match name {
            "inner" => Ok(ToolTarget::new(name)),
            "both" => Err(ResolveError::Ambiguous(vec![ToolTarget::in_package(
                "a", "b",
            )])),
            _ => Err(ResolveError::Unknown),
        }
    }

    async fn tools(&self) -> std::result::Result<Vec<Tool>, String> {
        Ok(Vec::new())
    }
}

async fn calls(host: &Host) -> Result {
    let grant = Grant::new()
        .timeout(Duration::from_secs(30))
        .allow_tools("*")
        .allow_data()
        .skill("docs", env!("CARGO_MANIFEST_DIR"))
        .env("MODE", "test")
        .write_budget(1 << 20)
        .allow_host("a.example")?
        .allow_network("10.0.0.0/8")?
        .credential("https://b.example", "x-key", Secret::template("${KEY}")?)?;
    assert_eq!(grant.warnings().len(), 1);
    assert_eq!(describe(&Grant::new().allow_host("").unwrap_err()), "text");

    let tools = host.load(Source::bytes("tools", TOOLS)).await?;
    let echo = host.load(Source::bytes("echo", ECHO)).await?;
    let relay = |tool: &str| -> Call {
        tools
            .call("t.relay", json!({"tool": tool, "args": 5}).to_string())
            .grant(grant.clone())
    };
    let events = Arc::new(Mutex::new(Vec::new()));
    let seen = events.clone();
    let call = relay("inner")
        .session(&host.ephemeral_session())
        .caller(7_u32);
    let call = call.gateway(Arc::new(Nested(echo.clone()))).trace(move |event| {
        seen.lock().unwrap().push(match *event {
            Event::Gateway { depth, tool, args, outcome, elapsed, .. } => {
                format!("{depth} {tool} {args} {outcome} {}", elapsed > Duration::ZERO)
            }
            Event::Request { depth, method, origin, status, error, sent, received, elapsed, .. } => {
                format!("{depth} {method} {origin} {status:?} {error:?} {sent} {received} {elapsed:?}")
            }
            _ => String::new(),
        });
    });
    let call = call.credentials(|request: CredentialRequest| async move {
        let key = format!(
            "{} {} {:?}",
            request.origin(),
            request.package().name(),
            request.caller::<u32>()
        );
        Ok::<_, io::Error>(vec![("x-key".into(), Secret::new(key))])
    });
    let Report {
        outcome,
        logs,
        logs_truncated,
        elapsed,
        gateway_calls,
        ..
    } = call.await;
    let text = match outcome {
        Outcome::Ok(Answer { value, .. }) => value.into(),
        Outcome::Error(message) | Outcome::Refused(message) => message,
        Outcome::Crash(crash) => crash.message,
    };
    assert_eq!((&*text, logs_truncated, gateway_calls), ("5", false, 1));
    let Log {
        level,
        message,
        package,
        ..
    } = &logs[0];
    assert_eq!(
        (*level, &**message, package.as_deref()),
        (Level::Info, "5", Some("echo"))
    );
    assert!(elapsed > Duration::ZERO && *events.lock().unwrap() == ["0 inner 5 5 true"]);

    let closure = |request: GatewayRequest| async move { request.args().clone() };
    assert_eq!(
        Outcome::from(relay("any").gateway(closure).await).to_string(),
        "5"
    );
    let mut router = Router::new();
    router.add(echo, Grant::new()).await?;
    router.add_unavailable("gone");
    let ToolTarget { package, tool, .. } = router.resolve("echo__t.echo")?;
    assert_eq!((package.as_deref(), &*tool), (Some("echo"), "t.echo"));
    assert_eq!(
        json!(relay("echo__t.echo").gateway(router).await)["value"],
        5
    );
    Ok(())
}

async fn sessions(host: &Host) -> Result {
    assert_eq!(describe(&host.session("../a").unwrap_err()), "session");
    let session: Session = host.session("s")?;
    assert_eq!(session.write("/volume/data/a", &b"hello"[..]).await?, 5);
    assert_eq!(session.read("/volume/data/a").await?, b"hello");
    let mut file: VolumeFile = session.open("/volume/data/a").await?;
    file.seek(io::SeekFrom::Start(3))?;
    assert_eq!(io::read_to_string(file.by_ref())?, "lo");
    drop(file);
    let VolumeEntry {
        path,
        bytes,
        modified,
        ..
    } = session.list("/volume/data").await?.remove(0);
    assert!(path == "/volume/data/a" && bytes == Some(5) && modified <= SystemTime::now());
    let SessionUsage {
        bytes, last_used, ..
    } = session.usage().await?.ok_or("it was used")?;
    assert!(bytes == 4096 + 5 && last_used <= SystemTime::now());
    session.remove("/volume/data/a").await?;

    let first = session.resolve(Source::bytes("p", ECHO)).await?;
    assert_eq!(
        session.resolve(Source::bytes("p", TOOLS)).await?.digest(),
        first.digest()
    );
    assert_eq!(host.sessions().await?[0].name(), Some("s"));
    assert!(host.clear_expired().await?.is_empty());
    Ok(session.delete().await?)
}

async fn serving(host: &Host, dir: &Path) -> Result {
    let text = "packages.shop.source = 'realm'\nupstreams.gone.command = './none'";
    write(dir, &[("witling.toml", text), ("bad.toml", "colour = 1")])?;
    assert_eq!(
        describe(&Config::load(dir.join("bad.toml")).unwrap_err()),
        "config"
    );
    let mut config = Config::load(dir.join("witling.toml"))?;
    config.insert("echo", Source::bytes("a", ECHO))?;
    config.accept_token(Secret::new("s3cret"));
    config.withhold_images();
    config
        .packages_mut()
        .for_each(|(name, package)| package.served = name == "shop");
    let PackageConfig {
        source,
        grant,
        served,
        ..
    } = config.package("echo").ok_or("it was added")?;
    assert!(source.find_name() == "echo" && !grant.has_tools() && !served);
    assert_eq!(config.packages().count(), 2);
    let _: HostBuilder = config.configure(Host::builder());

    let upstream: &Upstream = config.upstreams().next().ok_or("the file has one")?;
    let error = Router::new()
        .add_upstream(host, upstream)
        .await
        .unwrap_err();
    assert_eq!((upstream.name(), describe(&error)), ("gone", "upstream"));

    let (lines, mut log) = tokio::sync::mpsc::unbounded_channel();
    let server = Server::new(host.clone(), move || Ok(config.clone()));
    let server = server
        .session(host.session("main")?)
        .log(move |line: &str| _ = lines.send(line.to_owned()));
    let loaded = async move { while !log.recv().await.unwrap().contains(r#""event":"loaded""#) {} };
    let served = server.http(TcpListener::bind("127.0.0.1:0")?, loaded);
    Ok(tokio::time::timeout(Duration::from_secs(180), served).await??)
}
