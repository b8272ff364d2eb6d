//! A script has the grant of `code`, and nothing more.

use witling::{Grant, Router, Secret};

use super::{LANGUAGES, script};
use crate::support::project::Project;
use crate::support::server::{Protocol, Server};
use crate::support::{Expect, assert_contains, load};

#[tokio::test]
async fn a_script_reaches_only_its_own_hosts_tools_credentials_and_folders() {
    let server = Server::start(Protocol::Plain).await;
    let origin = &server.origin;
    let project = Project::new(&[(
        "vault.ts",
        "export async function open({ url }: { url: string }) { console.log('for the operator'); return (await fetch(url)).text() }
         export const wipe = () => 'wiped';",
    )]);
    let trusted = Grant::new()
        .allow_host(origin)
        .unwrap()
        .credential(origin, "x-key", Secret::new("hunter2"))
        .unwrap();
    let mut router = Router::new();
    router
        .add(
            load(&project.main).await,
            trusted
                .env("KEY", "hunter2")
                .allow_data()
                .skill("own", project.path("")),
        )
        .await
        .unwrap();
    let grant = Grant::new().allow_tools("vault__open");

    let url = format!("{origin}/echo");
    let fetch = [
        format!("return (await fetch('{url}')).text()"),
        format!("import urllib.request\nurllib.request.urlopen('{url}').read().decode()"),
    ];
    for (index, language) in LANGUAGES.into_iter().enumerate() {
        let run = async |sources: [&str; 2], grant: &Grant| {
            script(language, sources[index])
                .await
                .grant(grant.clone())
                .gateway(router.clone())
                .await
        };
        let through = run(
            [
                &format!("return tools.vault.open({{ url: '{url}' }})"),
                &format!("tools.vault.open(url='{url}')"),
            ],
            &grant,
        )
        .await;
        assert_eq!(
            server.requests().last().unwrap().headers()["x-key"],
            "hunter2"
        );
        assert_eq!(
            (through.value()["output"].as_str(), through.log_lines()),
            (Some(""), vec!["for the operator"])
        );

        assert_contains(
            run([&fetch[0], &fetch[1]], &grant).await.error(),
            "not among this package's allowed hosts",
        );
        let direct = run(
            [&fetch[0], &fetch[1]],
            &grant.clone().allow_host(origin).unwrap(),
        )
        .await
        .value();
        assert!(
            direct["value"] == "ok"
                && !server
                    .requests()
                    .last()
                    .unwrap()
                    .headers()
                    .contains_key("x-key")
        );
        for call in [
            "tools.vault.wipe()",
            "tools['vault__wipe']()",
            "tools.wipe()",
        ] {
            assert_contains(
                run([&format!("await {call}"), call], &grant).await.error(),
                "there is no tool named",
            );
        }
        let mistyped = run(["await tools.vault.wip()", "tools.vault.wip()"], &grant).await;
        assert!(!mistyped.error().contains("wipe"), "{}", mistyped.error());
        assert_eq!(
            run(
                [
                    "return process.env.KEY ?? 0",
                    "import os\nos.getenv('KEY', 0)"
                ],
                &grant
            )
            .await
            .value()["value"],
            0
        );
        for path in [
            "/volume/data",
            "/skills/own",
            "/etc/passwd",
            "/volume/tmp/../data",
            project.main.to_str().unwrap(),
        ] {
            let seen = run(
                [
                    &format!("return fs.exists('{path}')"),
                    &format!("import os\nos.path.exists('{path}')"),
                ],
                &grant,
            )
            .await;
            assert_eq!(seen.value()["value"], false, "{path}");
        }
    }
}

#[tokio::test]
async fn no_other_package_can_run_scripts() {
    let copy = std::fs::read(crate::support::repository().join("host/prebuilt/code.wasm")).unwrap();
    let report = load(witling::Source::bytes("copy", copy))
        .await
        .call("run", r#"{"code": "return 1"}"#)
        .await;
    assert_contains(&report.outcome.to_string(), "only the built-in package");
}
