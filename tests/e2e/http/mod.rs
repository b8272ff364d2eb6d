//! Outbound HTTP. Nothing here is sent to any address but loopback.

mod connections;
mod credentials;
mod faults;
mod fetch;
mod grants;
mod proxy;

use serde_json::{Value, json};
use witling::{Call, Grant, Package};

use crate::support::files::World;
use crate::support::server::{Protocol, Server};
use crate::support::{Expect, guest_path};

/// A guest that makes the request in its arguments.
struct Client {
    package: Package,
    tool: &'static str,
    session: witling::Session,
}

impl Client {
    async fn new(world: &World, guest: &str, tool: &'static str) -> Self {
        Client {
            package: world.host.load(guest_path(guest)).await.unwrap(),
            session: world.session.clone(),
            tool,
        }
    }

    /// One on `fetch`.
    async fn native(world: &World) -> Self {
        Self::new(world, "fixture-http-native", "fetch").await
    }

    async fn raw(world: &World) -> Self {
        Self::new(world, "fixture-http-native", "raw").await
    }

    /// One on `fetch`, and one on Subako's SDK.
    async fn fetching(world: &World) -> [Self; 2] {
        let sdk = Self::new(world, "fixture-http-subako", "fetch").await;
        [Self::native(world).await, sdk]
    }

    async fn all(world: &World) -> [Self; 3] {
        let [native, sdk] = Self::fetching(world).await;
        [native, sdk, Self::raw(world).await]
    }

    fn call(&self, grant: &Grant, request: Value) -> Call {
        let call = self.package.call(self.tool, request.to_string());
        call.grant(grant.clone()).session(&self.session)
    }

    async fn send(&self, grant: &Grant, request: Value) -> Value {
        self.call(grant, request).await.value()
    }

    /// The text of the body, or else the kind of error.
    async fn get(&self, grant: &Grant, url: &str) -> String {
        brief(&self.send(grant, json!({"url": url})).await)
    }
}

fn brief(answer: &Value) -> String {
    let text = answer["ok"]["body"]["text"].as_str();
    text.or(answer["error"]["kind"].as_str()).unwrap().into()
}

fn allow(patterns: &[&str]) -> Grant {
    let allow = |grant: Grant, pattern: &&str| grant.allow_host(pattern).unwrap();
    patterns.iter().fold(Grant::new(), allow)
}

/// A world, a server on TLS, and a grant for that server.
async fn setting() -> (World, Server, Grant) {
    let server = Server::start(Protocol::Tls).await;
    let grant = allow(&[&server.origin]);
    (World::new(), server, grant)
}
