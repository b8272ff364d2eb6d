//! A server's listings and its start, at ten times the size.

use std::fs::{self, File};
use std::path::Path;

use serde_json::{Value, json};
use wasmtime::Result;

use crate::measure::{compare, wanted};
use crate::server::{IDLE, Server, message, witling};

const FILES: usize = 10_000;
const SESSIONS: usize = 2_000;
const PACKAGES: usize = 200;

pub(crate) async fn run(dir: &Path) -> Result<()> {
    let name = "ten times the resources listed";
    if wanted(name) {
        let large = with_files(&dir.join("many-files"), 10 * FILES).await?;
        let usual = with_files(&dir.join("few-files"), FILES).await?;
        let large = async || assert_eq!(count_resources(&large).await.unwrap(), 10 * FILES);
        let usual = async || assert_eq!(count_resources(&usual).await.unwrap(), FILES);
        compare(name, large, usual).await;
    }
    let name = "ten times the sessions listed";
    if wanted(name) {
        let large = with_sessions(&dir.join("many-sessions"), 10 * SESSIONS).await?;
        let usual = with_sessions(&dir.join("few-sessions"), SESSIONS).await?;
        let large = async || assert_eq!(count_sessions(&large).await.unwrap(), 10 * SESSIONS);
        let usual = async || assert_eq!(count_sessions(&usual).await.unwrap(), SESSIONS);
        compare(name, large, usual).await;
    }
    let name = "ten times the packages started";
    if wanted(name) {
        let large = starter(&dir.join("many-packages"), 10 * PACKAGES).await?;
        let usual = starter(&dir.join("few-packages"), PACKAGES).await?;
        compare(name, large, usual).await;
    }
    Ok(())
}

async fn with_files(dir: &Path, count: usize) -> Result<Server> {
    let server = Server::start(&mut witling(dir, "")?).await?;
    server.put("/sessions/s/volume/tmp/0", Vec::new()).await?;
    for index in 1..count {
        File::create(dir.join(format!("state/sessions/s/tmp/{index}")))?;
    }
    Ok(server)
}

async fn count_resources(server: &Server) -> Result<usize> {
    let (mut count, mut cursor) = (0, Value::Null);
    loop {
        let request = message("resources/list", json!({"cursor": cursor}));
        let mut page = server.mcp("/sessions/s/mcp", request).await?;
        count += page["resources"].as_array().map_or(0, Vec::len);
        cursor = page["nextCursor"].take();
        if cursor.is_null() {
            return Ok(count);
        }
    }
}

async fn with_sessions(dir: &Path, count: usize) -> Result<Server> {
    let server = Server::start(&mut witling(dir, "sync = false")?).await?;
    for index in 0..count {
        let path = format!("/sessions/s{index}/volume/tmp/a");
        server.put(&path, Vec::new()).await?;
    }
    Ok(server)
}

async fn count_sessions(server: &Server) -> Result<usize> {
    let (mut count, mut path) = (0, "/sessions".to_owned());
    loop {
        let page: Vec<Value> = serde_json::from_slice(&server.get(&path).await?)?;
        count += page.len();
        match page.last().and_then(|last| last["name"].as_str()) {
            Some(last) => path = format!("/sessions?after={last}"),
            None => return Ok(count),
        }
    }
}

/// Gives a job that starts a server with `count` different packages, which are in its cache.
async fn starter(dir: &Path, count: usize) -> Result<impl AsyncFnMut() + use<>> {
    fs::create_dir_all(dir)?;
    let mut config = String::new();
    for index in 0..count {
        let module = IDLE.replacen("(module", &format!("(module $p{index}"), 1);
        fs::write(dir.join(format!("p{index}.wat")), module)?;
        config += &format!("packages.p{index}.source = 'p{index}.wat'\n");
    }
    let dir = dir.to_owned();
    let start = async move || {
        let mut command = witling(&dir, &config).unwrap();
        let server = Server::start(&mut command).await.unwrap();
        server.call("/mcp", "p0__go").await.unwrap();
    };
    start().await;
    Ok(start)
}
