//! A package on our own SDK.

use serde_json::json;
use witling::{Content, CrashKind, Outcome, Router};

use crate::support::files::World;
use crate::support::{Expect, any_tool, assert_contains, guest, guest_path};

#[tokio::test]
async fn functions_and_their_comments_become_tools() {
    let package = guest("fixture-sdk").await;
    let tool = json!(package.tools().await.unwrap()[0]);
    assert_eq!(
        (&tool["name"], &tool["description"]),
        (&json!("break"), &json!("Panics.\n\nIt always does."))
    );
    assert_eq!(tool["inputSchema"], json!({"type": "object"}));
    package
        .call("other", "{}")
        .await
        .refused("there are break, picture, neighbours");
    package
        .call("break", "7")
        .await
        .refused("the arguments do not fit");

    let mut router = Router::new();
    router.add(package.clone(), any_tool()).await.unwrap();
    let neighbours = package
        .call("neighbours", "{}")
        .grant(any_tool())
        .gateway(router);
    assert_eq!(neighbours.await.value()[1], "fixture-sdk__picture");
}

#[tokio::test]
async fn a_panics_message_reaches_the_report() {
    let report = guest("fixture-sdk").await.call("break", "{}").await;
    assert_contains(&report.crashed(CrashKind::Trap, "").stderr, "last words");
}

#[tokio::test]
async fn an_answer_has_content_and_any_error_is_for_the_model() {
    let world = World::new();
    let package = world.host.load(guest_path("fixture-sdk")).await.unwrap();
    let picture = || package.call("picture", "{}").session(&world.session);
    assert_contains(picture().await.error(), "No such file");

    world
        .session
        .write("/volume/tmp/a", crate::subako::GIF)
        .await
        .unwrap();
    let Outcome::Ok(answer) = picture().await.outcome else {
        panic!()
    };
    assert_eq!(answer.value.as_str(), "18446744073709551615");
    assert!(
        matches!(&answer.content[..], [Content::Text(text), Content::Image(_)] if text == "look")
    );
}
