//! A package gets no more than it declares.

use witling::{Grant, Secret};

use super::*;
use crate::support::project::Project;
use crate::support::server::{Protocol, Server};
use crate::support::{Expect, echo};

const PROBE: &str = r#"import { fs, tools } from "witling";
    const works = (promise) => promise.then(() => true, () => false);
    export const run = async ({ urls }) =>
      [...(await Promise.all([...urls.map((url) => fetch(url)), tools.rates.get(), tools.bank.wire()].map(works))), fs.exists("/volume/data")];"#;

fn probe(needs: Value) -> Project {
    let project = Project::folder(&[("a.js", PROBE)]);
    project.write(
        "witling-package.json",
        json!({"name": "probe", "main": "a.js", "needs": needs}).to_string(),
    );
    project
}

#[tokio::test]
async fn needs_are_a_ceiling_and_grant_nothing() {
    let servers = [
        Server::start(Protocol::Plain).await,
        Server::start(Protocol::Plain).await,
        Server::start(Protocol::Plain).await,
    ];
    let origins = servers.each_ref().map(|server| &server.origin);
    let with_key = |grant: Grant, origin: &&String| {
        grant
            .allow_host(origin)?
            .credential(origin, "x-key", Secret::new("k"))
    };
    let everything = origins
        .iter()
        .try_fold(Grant::new().allow_tools("*").allow_data(), with_key)
        .unwrap();
    let declared =
        json!({"hosts": &origins[..2], "credentials": &origins[..1], "gateway": ["rates__*"]});
    for (needs, grant, expected) in [
        (Value::Null, &everything, [true; 6]),
        (json!({}), &everything, [false; 6]),
        (
            json!({"data": true, "hosts": origins, "gateway": ["*"]}),
            &Grant::new(),
            [false; 6],
        ),
        (
            declared,
            &everything,
            [true, true, false, true, false, false],
        ),
    ] {
        let call = probe(needs)
            .load()
            .await
            .call("run", json!({"urls": origins}).to_string());
        assert_eq!(
            call.grant(grant.clone()).gateway(echo).await.value(),
            json!(expected)
        );
    }
    let has_key = |server: &Server| {
        server
            .requests()
            .last()
            .unwrap()
            .headers()
            .contains_key("x-key")
    };
    assert_eq!([has_key(&servers[0]), has_key(&servers[1])], [true, false]);
    assert_contains(
        &probe(json!({"hosts": ["a.*.example"]})).error().await,
        "witling-package.json: needs: \"a.*.example\" can match no request",
    );
}

#[tokio::test]
async fn what_is_needed_and_not_granted_is_said() {
    let project = probe(
        json!({"hosts": ["a.example", "*.b.example", "*.c.example"], "credentials": ["https://a.example"], "gateway": ["rates__*", "files__read"], "data": true}),
    );
    let source = format!("source = {:?}", project.main);
    let cli = configured(&format!(
        "packages.files.source = 'files'\n[packages.probe]\n{source}\nallow_hosts = ['a.example', '*.x.b.example', '*.c.example']\ngateway = ['files__*']"
    ));
    let missing = [
        "the host *.b.example",
        "a credential for https://a.example",
        "the tools rates__*",
        "/volume/data",
    ];
    let checked = cli
        .run(&["check", "probe", "--config", "witling.toml", "--json"])
        .json(0)["warnings"]
        .clone();
    let logged = Served::start(&cli)
        .await
        .log
        .take(json!({"event": "loaded", "package": "probe"}))
        .await["warnings"]
        .clone();
    for (warnings, subject) in [(checked, "probe"), (logged, "it")] {
        let mut warnings = warnings.as_array().unwrap().clone();
        warnings.retain(|warning| warning.as_str().unwrap().contains("not granted"));
        assert_eq!(
            warnings,
            missing.map(|need| format!("{subject} needs {need}, which is not granted"))
        );
    }
    assert_contains(
        cli.run(&["inspect", "probe", "--config", "witling.toml"])
            .ok(),
        "declares the host a.example\n",
    );
}
