//! One server for many users.

mod credentials;
mod oauth;
mod scope;
mod shares;
mod tls;
mod traces;

use super::*;
use crate::support::cli::Run;

const FETCHER: &str = "export const get = async ({ url }) => { console.log('fetching'); return (await fetch(url)).text() }";

fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

struct Issuer {
    process: Process,
    out: Lines,
    url: String,
}

impl Issuer {
    async fn start() -> Self {
        let cli = Cli::new();
        let mut command = with_clients(&cli, r#"node "$0/issuer.cjs""#);
        let mut child = command
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let out = Lines::follow(child.stdout.take().unwrap());
        let process = Process(child);
        let url = out.take(json!({"id": 0})).await["url"]
            .as_str()
            .unwrap()
            .into();
        Issuer { process, out, url }
    }

    fn config(&self) -> String {
        format!(
            "[serve.oauth]\nissuer = '{}'\naudience = 'tools'\n",
            self.url
        )
    }

    async fn sign(&self, mut order: Value) -> &'static str {
        order["id"] = 1.into();
        for (claim, usual) in [("sub", "ada"), ("aud", "tools")] {
            if order["claims"].get(claim).is_none() {
                order["claims"][claim] = usual.into();
            }
        }
        writeln!(self.process.0.stdin.as_ref().unwrap(), "{order}").unwrap();
        self.out.take(json!({"id": 1})).await["token"]
            .as_str()
            .unwrap()
            .to_owned()
            .leak()
    }

    async fn token(&self, claims: Value) -> &'static str {
        self.sign(json!({"claims": claims})).await
    }
}
