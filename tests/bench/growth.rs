//! Time and memory at ten times the size. Each job has a process of its own, so that
//! no other has left it memory to reuse.

use std::process::Command;
use std::time::{Duration, Instant};

use wasmtime::Result;
use witling::{Grant, Host, Router, Source};

use crate::measure::{median, peak_growth, row, wanted};
use crate::{answer, loading, small};

/// Followed by a job and a size, it makes this program do that.
pub(crate) const FLAG: &str = "--job";

pub(crate) fn run() -> Result<()> {
    for (job, size, runs) in [
        ("module", 1, 1),
        ("payload", 100_000, 5),
        ("packages", 30, 3),
        ("files", 10_000, 3),
    ] {
        let name = format!("ten times the {job}");
        if !wanted(&name) {
            continue;
        }
        let measure = |size: usize| {
            let mut command = Command::new(std::env::current_exe().unwrap());
            command.args([FLAG, job, &size.to_string()]);
            let results = (0..runs).map(|_| {
                serde_json::from_slice::<(Duration, u64)>(&command.output().unwrap().stdout)
                    .unwrap()
            });
            let (times, bytes) = results.unzip();
            (median(times), median(bytes) as f64 / 1e6)
        };
        let (large, usual) = (measure(10 * size), measure(size));
        row(&format!("{name}, time"), large.0, usual.0);
        println!(
            "{:36} {:>8.1}MB {:>8.1}MB {:>7.3}",
            format!("{name}, memory"),
            large.1,
            usual.1,
            large.1 / usual.1
        );
    }
    Ok(())
}

async fn report(job: impl Future) -> Result<()> {
    let start = Instant::now();
    let bytes = peak_growth(job).await?;
    println!("{}", serde_json::to_string(&(start.elapsed(), bytes))?);
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn job(name: &str, size: usize) -> Result<()> {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let host = Host::builder()
        .state_dir(dir.path().join("state"))
        .without_cache()
        .build()?;
    let echo = host.load(Source::bytes("echo", small::ECHO)).await?;
    match name {
        "module" => {
            let source = Source::bytes("go", loading::go_module(size)?);
            report(async {
                answer(&host.load(source).await.unwrap().call("t.echo", "{}").await).len()
            })
            .await
        }
        "payload" => {
            let args = serde_json::to_string(&vec![10_000; size / 6])?;
            report(async {
                for _ in 0..50 {
                    assert_eq!(answer(&echo.call("t.echo", &*args).await), args);
                }
            })
            .await
        }
        "packages" => {
            let relay = host
                .load(crate::repository().join("guests/reactors/wat/tools.wat"))
                .await?;
            report(async {
                let mut router = Router::new();
                for n in 0..size {
                    // Equal modules would be compiled only once.
                    let module = small::ECHO.replacen("(module", &format!("(module $p{n}"), 1);
                    let package = host
                        .load(Source::bytes(format!("p{n}"), module))
                        .await
                        .unwrap();
                    router.add(package, Grant::new()).await.unwrap();
                }
                let call = relay.call("t.relay", r#"{"tool": "p0__t_echo", "args": 1}"#);
                assert_eq!(
                    answer(
                        &call
                            .grant(Grant::new().allow_tools("*"))
                            .gateway(router)
                            .await
                    ),
                    "1"
                );
            })
            .await
        }
        _ => {
            let files = host.load(crate::guest_path("fixture-files-native")).await?;
            let session = host.session("s")?;
            report(async {
                answer(
                    &files
                        .call("run", format!(r#"[["touch", "/volume/tmp", {size}]]"#))
                        .session(&session)
                        .await,
                );
                assert_eq!(session.list("/volume/tmp").await.unwrap().len(), size);
                session.delete().await.unwrap();
            })
            .await
        }
    }
}
