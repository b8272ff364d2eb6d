//! What guests and clients can make a server hold.

use futures_util::future::join_all;

use super::*;
use crate::support::MIB;

/// What a process may have resident besides its total. `docs/memory.md` has the same figure.
const CONSTANT_MIB: usize = 128;

async fn start(memory_mib: usize) -> (Cli, Served) {
    let cli = configured(&format!(
        "packages.stunts.source = 'stunts.wat'
        packages.greedy.source = 'greedy.wat'
        packages.echo.source = 'echo.wat'
        serve.memory_mib = {memory_mib}"
    ));
    cli.write("greedy.wat", include_str!("../../fixtures/greedy.wat"));
    cli.write("echo.wat", include_str!("../../fixtures/echo.wat"));
    let served = Served::start(&cli).await;
    (cli, served)
}

/// Fails if the process has ever been larger than it may be, or if it now counts what has gone.
async fn stayed_within(served: &Served, memory_mib: usize) {
    let peak = served.peak_mib();
    assert!(peak < memory_mib + CONSTANT_MIB, "{peak} MiB");
    let is_free = async || (served.metric("memory_bytes").await == 0).then_some(());
    until("all memory to be given back", is_free).await;
}

/// A call whose arguments are a list of `count` small objects. Each takes 8 bytes as text.
fn with_rows(tool: &str, count: usize) -> String {
    let rows = vec![r#"{"a":1}"#; count].join(",");
    let message = call(1, tool, json!({"rows": "ROWS"})).to_string();
    message.replace(r#""ROWS""#, &format!("[{rows}]"))
}

#[tokio::test]
async fn one_huge_write_to_stderr_is_not_copied() {
    let (_cli, served) = start(300).await;
    let flood = async |mib| served.call("greedy__flood", json!({"mib": mib})).await;
    assert_eq!(said(&flood(8).await), "done");
    failed(&flood(255).await, "memory");
    stayed_within(&served, 300).await;
}

#[tokio::test]
async fn images_that_share_a_buffer_are_counted_apart() {
    let (_cli, served) = start(128).await;
    let show = async |mib| served.call("greedy__images", json!({"mib": mib})).await;
    assert_contains(&show(1).await.to_string(), "an image is not shown");
    for result in join_all((0..10).map(|_| show(10))).await {
        failed(&result, "memory");
    }
    stayed_within(&served, 128).await;
}

#[tokio::test]
async fn waiting_calls_hold_their_arguments_as_text() {
    let (_cli, served) = start(128).await;
    let waiting = with_rows("stunts__wait", 115_000);
    let send = || served.send_only("POST /mcp", waiting.len(), &waiting);
    let mut clients = Vec::new();
    for count in 1..=8 {
        clients.push(send().await);
        served.until_running(count).await;
    }
    assert!(served.metric("memory_bytes").await > 8 * waiting.len());

    let too_large = served
        .post(json!({}))
        .body(with_rows("stunts__go", 500_000));
    failed(
        &answer(too_large).await.unwrap()["result"],
        "limit of 1 MiB",
    );
    drop(clients);
    stayed_within(&served, 128).await;
}

#[tokio::test]
async fn a_crowd_of_values_outside_the_arguments_is_refused() {
    let (_cli, served) = start(128).await;
    let crowded = with_rows("stunts__go", 500_000).replace("arguments", "_meta");
    let refusal = served.post(json!({})).body(crowded).send().await.unwrap();
    assert_eq!(refusal.status(), 413);
    assert_contains(&refusal.text().await.unwrap(), "too many values");
    stayed_within(&served, 128).await;
}

#[tokio::test]
async fn keys_keep_their_order_and_numbers_their_digits() {
    let args = r#"{"z":123456789012345678901234567890,"a":[1.10,1e400]}"#;
    let message = call(1, "echo__go", json!("ARGS")).to_string();
    let message = message.replace(r#""ARGS""#, args);
    let structured = format!(r#""structuredContent":{args}"#);
    let (cli, served) = start(128).await;
    let posted = served.post(json!({})).body(message.clone()).send().await;
    assert_contains(&posted.unwrap().text().await.unwrap(), &structured);

    let (mut process, _log) = spawn(&cli, &[]);
    let mut stdin = process.0.stdin.take().unwrap();
    writeln!(stdin, "{}\n{message}", initialize("2025-06-18")).unwrap();
    let mut lines = BufReader::new(process.0.stdout.take().unwrap()).lines();
    let answer = lines.find(|line| line.as_ref().unwrap().contains(r#""id":1"#));
    assert_contains(&answer.unwrap().unwrap(), &structured);
}

#[tokio::test]
async fn responses_that_nobody_reads_are_counted() {
    let (_cli, served) = start(64).await;
    let nuls = vec![0; 3 * MIB];
    served.put("/sessions/default/volume/tmp/a", nuls).await;
    let uri = json!({"uri": "witling:///volume/tmp/a"});
    let whole = served.rpc("resources/read", uri.clone()).await;
    let blob = whole["result"]["contents"][0]["blob"].as_str().unwrap();
    assert_eq!(blob.len(), 4 * MIB, "as text, it would be 18 MiB");

    let read = request(1, "resources/read", uri).to_string();
    let mut clients = Vec::new();
    for _ in 0..80 {
        let client = served.send_only("POST /mcp", read.len(), &read).await;
        client.readable().await.unwrap();
        clients.push(client);
    }
    assert!(served.metric("busy_total").await > 0);
    assert_eq!(said(&served.call("stunts__go", json!({})).await), "first");
    drop(clients);
    stayed_within(&served, 64).await;
}

#[tokio::test]
async fn a_session_whose_calls_pile_up_leaves_memory_for_the_others() {
    let (_cli, served) = start(128).await;
    let waiting = call(1, "stunts__wait", json!({})).to_string();
    let mut clients = Vec::new();
    let refused = json!({"event": "call", "session": "hog"});
    while served.log.try_take(&refused).is_none() {
        let line = "POST /sessions/hog/mcp";
        clients.push(served.send_only(line, waiting.len(), &waiting).await);
        served.status("GET /healthz").await;
    }
    let go = async |name| served.session(name).call("stunts__go", json!({})).await;
    failed(&go("hog").await, "busy");
    assert_eq!(said(&go("other").await), "first");
}

#[tokio::test]
async fn a_line_without_end_on_stdin_is_skipped() {
    let cli = configured("packages.stunts.source = 'stunts.wat'");
    let piped = Piped::start(&cli, "2025-06-18").await;
    let mut stdin = piped.process.0.stdin.as_ref().unwrap();
    write!(stdin, r#"{{"jsonrpc":"2.0","id":7,"params":""#).unwrap();
    std::io::copy(&mut std::io::repeat(b'x').take(40 * MIB as u64), &mut stdin).unwrap();
    writeln!(stdin, r#""}}"#).unwrap();
    let refusal = piped.out.take(json!({"id": 7})).await;
    assert_contains(&refusal.to_string(), "larger than the limit of 16 MiB");
    let next = piped.ask(call(8, "stunts__go", json!({}))).await;
    assert_eq!(said(&next), "first");
}

#[tokio::test]
async fn packages_with_the_same_libraries_share_one_heap_and_no_state() {
    crate::support::set_up_python().await;
    let packages = (0..4).map(|index| format!("packages.p{index}.source = 'p{index}.py'\n"));
    let cli = configured(&packages.collect::<String>());
    for index in 0..4 {
        let tool = format!(
            "import json\nfrom witling import tool\n@tool\ndef mark() -> int:\n    \
             json.marks = getattr(json, 'marks', 0) + {index}\n    return json.marks\n"
        );
        cli.write(&format!("p{index}.py"), tool);
    }
    let served = Served::start(&cli).await;
    for index in [3, 2, 1, 3] {
        let result = served.call(&format!("p{index}__mark"), json!({})).await;
        assert_eq!(result["content"][0]["text"], index.to_string());
    }
    let open = std::fs::read_dir(format!("/proc/{}/fd", served.process.0.id())).unwrap();
    let files = open.filter_map(|file| file.ok()?.path().read_link().ok());
    let heaps = files.filter(|file| file.to_string_lossy().contains("witling-heap"));
    assert_eq!(heaps.count(), 1);
}

#[tokio::test]
async fn what_loading_has_freed_goes_back_to_the_system() {
    let packages = (0..40).map(|index| format!("packages.p{index}.source = 'p{index}.js'\n"));
    let cli = configured(&packages.collect::<String>());
    for index in 0..40 {
        cli.write(
            &format!("p{index}.js"),
            format!("export const go = () => {index};"),
        );
    }
    let served = Served::start(&cli).await;
    let own = served.status_mib("RssAnon:");
    assert!(own < CONSTANT_MIB, "{own} MiB");
}
