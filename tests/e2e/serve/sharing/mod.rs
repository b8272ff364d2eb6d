//! Packages that pass from one person to another, through a real registry.

mod faults;
mod locks;
mod needs;
mod registries;
mod signatures;
mod upgrades;

use super::*;
use crate::support::cli::Run;
use crate::support::server::AUTHORITY;

/// The password `secret`, for htpasswd.
const USER: &str = "ada:$2b$04$bYa7RUn1G7KSLCWhOgUAYeY8LTI593SWlgz8EobgwzojE1dq6URoG";

/// oras would take `localhost` to speak plain HTTP.
const ORAS: &str = r#"oras() { command oras "$@" --plain-http=false; }"#;

/// Debian's registry, with TLS and a password, and a folder whose user is logged in to it.
struct Registry {
    cli: Cli,
    host: String,
    process: Option<Process>,
}

impl Registry {
    async fn start() -> Self {
        let cli = Cli::new();
        let port = std::net::TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let host = format!("localhost:{port}");
        for (name, text) in [
            ("ca.pem", &*AUTHORITY.pem),
            ("leaf.pem", &AUTHORITY.leaf[0]),
            ("leaf.key", &AUTHORITY.leaf[1]),
            ("users", USER),
        ] {
            cli.write(name, text);
        }
        let config = json!({
            "version": "0.1",
            "log": {"level": "error", "accesslog": {"disabled": true}},
            "storage": {"filesystem": {"rootdirectory": "registry"}},
            "http": {"addr": format!("127.0.0.1:{port}"), "tls": {"certificate": "leaf.pem", "key": "leaf.key"}},
            "auth": {"htpasswd": {"realm": "test", "path": "users"}},
        });
        cli.write("registry.yml", config.to_string());
        let mut registry = Registry {
            cli,
            host,
            process: None,
        };
        registry.process = Some(Process(
            registry
                .shell("exec docker-registry serve registry.yml")
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        ));
        until("the registry", async || {
            std::net::TcpStream::connect(("127.0.0.1", port)).ok()
        })
        .await;
        registry.sh("oras login -u ada -p secret $REGISTRY").ok();
        registry
    }

    /// Runs a script that has witling, oras and cosign, and `$REGISTRY`.
    fn shell(&self, script: &str) -> Command {
        let toolchains = repository().join("tests/toolchains.sh");
        let bin = std::path::Path::new(WITLING).parent().unwrap();
        let mut command = self.cli.command(
            "bash",
            &[
                "-ec",
                &format!(
                    ". {toolchains:?}; use_registry; PATH={bin:?}:$PWD:$PATH; {ORAS}; {script}"
                ),
            ],
        );
        command
            .env("REGISTRY", &self.host)
            .env("COSIGN_PASSWORD", "")
            .env("no_proxy", "localhost");
        command
            .env("DOCKER_CONFIG", self.cli.path("docker"))
            .env("SSL_CERT_FILE", self.cli.path("ca.pem"));
        command
    }

    fn sh(&self, script: &str) -> Run {
        Run::of(self.shell(script), b"")
    }

    /// Pushes a package whose tool `version` gives `version`, and gives what `push` says.
    fn publish(&self, version: u32, needs: Value) -> Value {
        self.cli.write(
            "weather/witling-package.json",
            json!({"name": "weather", "main": "a.js", "needs": needs}).to_string(),
        );
        self.cli.write("weather/a.js", format!("/** Gives {version}. */ export const version = () => {version}; export const only{version} = () => 0"));
        self.sh("witling push weather oci://$REGISTRY/acme/tools:1 --json")
            .json(0)
    }

    async fn serve(&self) -> Served {
        let mut command = self.shell(&format!(
            "exec witling serve --config witling.toml --http 0 --token {TOKEN}"
        ));
        let served = Served::of(command.stderr(Stdio::piped())).await;
        served.until_status("GET /readyz", 200).await;
        served
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.cli.path(name)).unwrap()
    }
}

async fn version_of(client: &Client) -> String {
    said(&client.call("weather__version", json!({})).await).into()
}

async fn until_version(client: &Client, version: &str) {
    until(version, async || {
        (client.call("weather__version", json!({})).await["content"][0]["text"] == version)
            .then_some(())
    })
    .await;
}
