//! Both ends of a job that runs in a child process.
//!
//! The host writes a line of JSON, the [`Request`], and then the job's input to the child's stdin.
//! The child writes a line of JSON that says whether the job succeeded, and then its output.
//!
//! The host keeps the child's stdin open, and the child exits when that closes. So the child
//! cannot outlive the host, even one that is killed.

use std::io::{self, BufRead, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{self, ExitStatus, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use super::job::{Failure, Job};
use crate::engine;

/// The variable that tells a process that it was started to do a job.
const VARIABLE: &str = "WITLING_COMPILER";
/// How much of a child's stderr is kept, to explain a crash.
const MAX_STDERR: u64 = 2 << 10;

/// How a host starts its children, and what each may use.
#[derive(Clone, Debug)]
pub(crate) struct ChildSettings {
    pub(crate) program: PathBuf,
    pub(crate) memory: u64,
    pub(crate) timeout: Duration,
}

#[derive(Serialize, Deserialize)]
struct Request<J> {
    /// The host's fingerprints. The program on disk may have been replaced since it started.
    build: (String, String),
    pooled: bool,
    memory: u64,
    input_len: usize,
    job: J,
}

fn build() -> (String, String) {
    (
        engine::FINGERPRINT.into(),
        witling_adapters::FINGERPRINT.into(),
    )
}

/// Does `job` in a new child. Dropping the future kills the child.
pub(super) async fn run(
    settings: &ChildSettings,
    pooled: bool,
    job: &Job,
    input: &[u8],
) -> Result<Vec<u8>, Failure> {
    let request = Request {
        build: build(),
        pooled,
        memory: settings.memory,
        input_len: input.len(),
        job,
    };
    let ended = exchange(settings, &request, input).await;
    let ended = ended
        .map_err(|error| Failure::Worker(format!("{}: {error}", settings.program.display())))?;
    match serde_json::from_slice(&ended.verdict) {
        Ok(Ok(())) if ended.status.success() => Ok(ended.output),
        Ok(Err(Failure::OutOfMemory)) => Err(Failure::Memory(settings.memory)),
        Ok(Err(failure)) => Err(failure),
        // When an allocation fails, Rust aborts and Cranelift panics. Their words are the only sign of the cause.
        _ if ["memory allocation of", "out-of-memory error"]
            .iter()
            .any(|sign| ended.stderr.contains(sign)) =>
        {
            Err(Failure::Memory(settings.memory))
        }
        _ if ended.status.signal() == Some(Signal::KILL.as_raw()) => Err(Failure::Worker(
            "it was killed, perhaps because the machine ran out of memory".into(),
        )),
        _ => {
            let said = format!(
                "it gave no answer ({}) {}",
                ended.status,
                ended.stderr.trim()
            );
            Err(Failure::Worker(said.trim_end().into()))
        }
    }
}

/// All that a child left.
struct Ended {
    status: ExitStatus,
    verdict: Vec<u8>,
    output: Vec<u8>,
    stderr: String,
}

async fn exchange(
    settings: &ChildSettings,
    request: &Request<&Job>,
    input: &[u8],
) -> io::Result<Ended> {
    let mut child = Command::new(&settings.program)
        .arg0("witling-compiler")
        .env(VARIABLE, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        // A terminal sends Ctrl-C to a whole group, and it is for the host to say what that stops.
        .process_group(0)
        .kill_on_drop(true)
        .spawn()?;
    tracing::debug!(pid = child.id(), bytes = input.len(), "started a compiler");
    let mut stdin = child.stdin.take().expect("stdin is piped");
    let mut stdout = BufReader::new(child.stdout.take().expect("stdout is piped"));
    let mut stderr = child.stderr.take().expect("stderr is piped");

    let mut line = serde_json::to_vec(request)?;
    line.push(b'\n');
    let send = async {
        stdin.write_all(&line).await?;
        stdin.write_all(input).await
    };
    let mut verdict = Vec::new();
    let mut output = Vec::new();
    let receive = async {
        stdout.read_until(b'\n', &mut verdict).await?;
        // The output was in the child's memory, so a child of ours cannot send more than this.
        (&mut stdout)
            .take(settings.memory)
            .read_to_end(&mut output)
            .await
    };
    let mut complaint = Vec::new();
    let listen = async {
        (&mut stderr)
            .take(MAX_STDERR)
            .read_to_end(&mut complaint)
            .await?;
        tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await
    };
    // Sending fails if the child ends early, and then what the child said explains why.
    let (_, received, listened) = tokio::join!(send, receive, listen);
    received?;
    listened?;
    let status = child.wait().await?;
    Ok(Ended {
        status,
        verdict,
        output,
        stderr: String::from_utf8_lossy(&complaint).into(),
    })
}

/// Whether a host started this process to do a job.
pub(crate) fn is_child() -> bool {
    env::var_os(VARIABLE).is_some()
}

/// Acts as a host's compiler and exits, if a host started this process for that. Otherwise it
/// returns at once.
///
/// A program that is given to [`HostBuilder::compile_in_child`](crate::HostBuilder::compile_in_child)
/// must call this first thing in `main`, before it reads its arguments or prints anything.
pub fn run_compiler_if_asked() {
    if !is_child() {
        return;
    }
    if let Err(error) = serve_request() {
        _ = writeln!(io::stderr(), "{error}");
        process::exit(1);
    }
    process::exit(0);
}

fn serve_request() -> io::Result<()> {
    let mut line = Vec::new();
    io::stdin().lock().read_until(b'\n', &mut line)?;
    let request: Request<Job> = serde_json::from_slice(&line)?;
    if request.build != build() {
        return Err(io::Error::other(
            "it is another build of witling; restart the host",
        ));
    }
    // macOS counts reserved addresses against this limit, and refuses one that is already passed.
    if cfg!(target_os = "linux") {
        limit(Resource::Data, request.memory)?;
    }
    // Reaching the cap aborts the process, which must not leave gigabytes on the disk.
    limit(Resource::Core, 0)?;
    // If the machine has less memory than the cap, Linux should kill this and not the host.
    _ = fs::write("/proc/self/oom_score_adj", "1000");

    let mut input = vec![0; request.input_len];
    io::stdin().read_exact(&mut input)?;
    thread::Builder::new().spawn(|| {
        _ = io::stdin().read(&mut [0]);
        process::exit(1);
    })?;

    let result = request
        .job
        .run(&input, || engine::start_for_compiling(request.pooled));
    let mut stdout = io::stdout().lock();
    serde_json::to_writer(&mut stdout, &result.as_ref().map(drop))?;
    stdout.write_all(b"\n")?;
    stdout.write_all(&result.unwrap_or_default())?;
    stdout.flush()
}

/// Lowers one of this process's limits to `value`, unless it is lower already.
fn limit(resource: Resource, value: u64) -> io::Result<()> {
    let value = Some(
        getrlimit(resource)
            .current
            .map_or(value, |current| current.min(value)),
    );
    Ok(setrlimit(
        resource,
        Rlimit {
            current: value,
            maximum: value,
        },
    )?)
}
