//! Packages joined by the libraries behind `wac` and `wasm-tools compose`.

use serde_json::json;
use wac_graph::types::Package;
use wac_graph::{CompositionGraph, PackageId};
use witling::{CrashKind, Source};

use crate::support::files::World;
use crate::support::wat::{NULL, reactor, repeat};
use crate::support::{Blocking, Expect, any_tool, echo, guest_path, load};

fn adapted(name: &str) -> Vec<u8> {
    Source::path(guest_path(name)).adapt().unwrap()
}

fn register(graph: &mut CompositionGraph, name: &str, bytes: &[u8]) -> PackageId {
    let package = Package::from_bytes(name, None, bytes, graph.types_mut());
    graph.register_package(package.unwrap()).unwrap()
}

pub(crate) fn wac_plug_all(socket: &[u8], plugs: &[Vec<u8>]) -> Vec<u8> {
    let mut graph = CompositionGraph::new();
    let socket = register(&mut graph, "a:socket", socket);
    let plugs = plugs.iter().enumerate();
    let plugs = plugs.map(|(n, plug)| register(&mut graph, &format!("a:plug{n}"), plug));
    let plugs = plugs.collect();
    wac_graph::plug(&mut graph, plugs, socket).unwrap();
    graph.encode(Default::default()).unwrap()
}

pub(crate) fn wac_plug(socket: &[u8], plug: &[u8]) -> Source {
    Source::bytes("composed", wac_plug_all(socket, &[plug.into()]))
}

pub(crate) fn wasm_tools_compose(socket: &[u8], plug: &[u8]) -> Source {
    let world = World::new();
    let config = wasm_compose::config::Config {
        definitions: vec![world.write("plug.wasm", plug)],
        ..Default::default()
    };
    let socket = world.write("socket.wasm", socket);
    let composer = wasm_compose::composer::ComponentComposer::new(&socket, &config);
    Source::bytes("composed", composer.compose().unwrap())
}

#[tokio::test]
async fn one_legacy_module_plugs_into_another() {
    let (socket, plug) = (adapted("reactor-wat"), adapted("command-rust"));
    for compose in [wac_plug, wasm_tools_compose] {
        let package = load(compose(&socket, &plug)).await;
        let relay =
            |tool, args| package.call("t.relay", format!(r#"{{"tool":"{tool}","args":{args}}}"#));
        let report = relay("t_echo", "[1.50]").await;
        assert_eq!((report.text(), report.gateway_calls), ("[1.50]", 0));
        assert_eq!(relay("t_fail", "{}").await.error(), "failed on purpose");
        relay("t_trap", "{}").await.crashed(CrashKind::Trap, "");

        // The plug's own gateway is still the host's.
        let onward = relay("t_relay", r#"{"tool":"outside","args":7}"#);
        assert_eq!(onward.grant(any_tool()).gateway(echo).await.text(), "7");
    }
}

#[tokio::test]
async fn middleware_wraps_a_module_and_forwards_its_catalog() {
    for compose in [wac_plug, wasm_tools_compose] {
        let (world, redact) = (
            World::new(),
            std::fs::read(guest_path("compose-redact")).unwrap(),
        );
        let package = world
            .host
            .load(compose(&redact, &adapted("subako-rust")))
            .await
            .unwrap();
        assert_eq!(package.tools().await.unwrap()[1].name, "read");
        world
            .session
            .write("/volume/tmp/a", &b"paid by 1234-5678-9012-3456"[..])
            .await
            .unwrap();
        let read = package
            .call("read", r#"{"path": "/volume/tmp/a"}"#)
            .session(&world.session);
        assert_eq!(read.await.value()["text"], "paid by ****-****-****-3456");
    }
}

#[tokio::test]
async fn a_router_joins_two() {
    let mut graph = CompositionGraph::new();
    let router = register(
        &mut graph,
        "a:router",
        &std::fs::read(guest_path("compose-router")).unwrap(),
    );
    let router = graph.instantiate(router);
    let exports = ["witling:tool/dispatch@0.1.0", "witling:tool/catalog@0.1.0"];
    for (side, guest) in [("left", "subako-rust"), ("right", "reactor-wat")] {
        let package = register(&mut graph, &format!("a:{side}"), &adapted(guest));
        let instance = graph.instantiate(package);
        for (import, export) in [side.into(), format!("{side}-catalog")].iter().zip(exports) {
            let export = graph.alias_instance_export(instance, export).unwrap();
            graph
                .set_instantiation_argument(router, import, export)
                .unwrap();
        }
    }
    for name in exports {
        let export = graph.alias_instance_export(router, name).unwrap();
        graph.export(export, name).unwrap();
    }
    let package = load(Source::bytes(
        "joined",
        graph.encode(Default::default()).unwrap(),
    ))
    .await;
    assert_eq!(package.tools().await.unwrap()[0].name, "save");
    assert_eq!(package.call("t.echo", "1").await.text(), "1");
    let saved = package.call("save", r#"{"name": "a", "text": ""}"#).await;
    assert_eq!(saved.value()["path"], "/volume/tmp/notes/a");
}

/// Calls `tool` of `plug` many times in one instance. Every answer must be `1`.
async fn always_one(plug: Source, tool: &str, times: usize) {
    let call = format!(r#"(call $call `{{"tool":"{tool}","args":0}}`)"#);
    let digit =
        format!("(i32.load16_u offset=10 (i32.wrap_i64 (i64.shr_u {call} (i64.const 32))))");
    let check = format!("(call $assert (i32.eq {digit} (i32.const 0x7d31)))");
    let socket = reactor("", &format!("{} {NULL}", repeat(times, &check)));
    let package = load(wac_plug(&socket.adapt().unwrap(), &plug.adapt().unwrap())).await;
    assert_eq!(package.call("t.run", "{}").await.text(), "null");
}

/// It grows by a mebibyte a call, so if memory were not used again, the limit of
/// 512 MiB would stop it.
#[tokio::test]
async fn a_reactor_that_counts_its_calls_answers_one_ten_thousand_times() {
    let memory = r#"(memory (export "memory") 2) (data (i32.const 500) "{\"result\":0}")"#;
    let count = "(call $assert (i32.eq (memory.grow (i32.const 16)) (i32.const 2)))
        (i32.store8 (i32.const 510) (i32.add (i32.load8_u (i32.const 510)) (i32.const 1)))
        (call $pack (i32.const 500) (i32.const 12))";
    always_one(reactor(memory, count), "t_count", 10_000).await;
}

#[tokio::test]
async fn the_go_command_starts_afresh_too() {
    always_one(guest_path("fixture-go-command").into(), "t_count", 20).await;
}

#[tokio::test]
async fn tables_and_dropped_segments_are_put_back() {
    let items = r#"(table $t 2 4 funcref) (func $f) (elem (table $t) (i32.const 1) func $f)
        (elem $spare func $f) (data $one "{\"result\":1}")"#;
    let null_at = |index| format!("(ref.is_null (table.get $t (i32.const {index})))");
    let body = format!(
        "(call $assert {}) (call $assert (i32.eqz {}))
         (call $assert (i32.eq (table.size $t) (i32.const 2)))
         (call $assert (i32.eq (table.grow $t (ref.func $f) (i32.const 2)) (i32.const 2)))
         (call $assert (i32.eqz {}))
         (call $assert (i32.eq (table.grow $t (ref.null func) (i32.const 1)) (i32.const -1)))
         (table.init $t $spare (i32.const 0) (i32.const 0) (i32.const 1)) (elem.drop $spare)
         (table.set $t (i32.const 1) (ref.null func))
         (memory.init $one (i32.const 500) (i32.const 0) (i32.const 12)) (data.drop $one)
         (call $pack (i32.const 500) (i32.const 12))",
        null_at(0),
        null_at(1),
        null_at(3),
    );
    always_one(reactor(items, &body), "t_count", 3).await;
}

/// Left open, these files would use up the call's 1,024 handles.
#[tokio::test]
async fn open_files_are_closed_between_calls() {
    let world = World::new();
    let program = Source::path(guest_path("fixture-files-cli")).abi(witling::Abi::Cli);
    let socket = std::fs::read(guest_path("fixture-files-native")).unwrap();
    let runner = world
        .runner(wac_plug(&socket, &program.adapt().unwrap()))
        .await;
    let mut script: Vec<_> = (0..600)
        .map(|name| json!(["open", name.to_string(), "/volume/tmp/a", "wc"]))
        .collect();
    script.push(json!(["write", "599", "is open"]));
    script.push(json!(["exit", 7]));
    let call = json!(["call", "run", {"stdin": json!(script).to_string()}]);
    let results = runner.run(json!([call, call, call])).await;
    assert_eq!(
        results,
        json!(vec![json!({"stdout": "", "exitCode": 7}); 3])
    );
}
