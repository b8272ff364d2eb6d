//! The page, in Chromium. The scripts in `tests/clients/page` do what a person would.

use super::*;
use crate::support::cli::Run;

const CONFIG: &str = "
serve.tokens = [{ token = '${file:token}', name = 'ops' }, { token = 'acme', name = 'acme', sessions = ['acme-*'], packages = ['shop'] }]
[packages]
shop = { source = 'shop', allow_hosts = ['rates.example'] }
notes = { source = %subako-rust }
files.source = 'files'
code = { source = 'code', gateway = ['shop__*'] }
";

fn folder() -> Cli {
    let cli = configured(CONFIG);
    cli.write("token", "ops");
    cli.write("chart.png", png());
    cli.write("shop/tools.ts", include_str!("../../fixtures/shop.ts"));
    cli.write("shop/witling-package.json", json!({"name": "shop", "main": "tools.ts", "needs": {"hosts": ["rates.example", "maps.example"]}}).to_string());
    cli
}

/// Screenshots are left in `target/tmp`.
fn browse(cli: &Cli, script: &str, url: &str, replicas: &[&Served]) {
    let mut browser = with_clients(cli, &format!(r#"node "$0/page/{script}.cjs""#));
    let replicas = Vec::from_iter(
        replicas
            .iter()
            .map(|served| json!({"url": served.url, "pid": served.process.0.id()})),
    );
    browser.env(
        "PAGE",
        json!({"url": url, "replicas": replicas, "out": env!("CARGO_TARGET_TMPDIR")}).to_string(),
    );
    Run::of(browser, b"").ok();
}

async fn alone(script: &str) {
    let cli = folder();
    let served = Served::start(&cli).await;
    browse(&cli, script, &served.url, &[&served]);
}

#[tokio::test(flavor = "multi_thread")]
async fn tools_are_tried_from_a_form() {
    alone("tools").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn files_and_sessions_are_managed() {
    alone("files").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn failures_are_found_and_explained() {
    alone("failures").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn it_is_accessible_in_light_and_dark_on_a_phone_and_a_desktop() {
    alone("looks").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn it_works_behind_nginx_and_says_whose_calls_it_shows() {
    let cli = folder();
    let replicas = [Served::start(&cli).await, Served::start(&cli).await];
    let (_nginx, client) = super::replicas::nginx(&cli, [&replicas[0], &replicas[1]]).await;
    browse(&cli, "replicas", &client.url, &[&replicas[0], &replicas[1]]);
}
