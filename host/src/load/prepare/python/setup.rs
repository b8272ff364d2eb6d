//! Makes the Python interpreter, with a componentize-py that is pinned by its version and its hash.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;
use tokio::time::timeout;
use witling_adapters::python::INTERPRETER;

use super::Interpreter;
use crate::util::unblock;

/// The folder may be one that has other things in it.
const WORK: &str = ".witling-setup";
const LOCK: &str = ".witling-setup.lock";
const STEP_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// A way to install a wheel, and the Python that then runs it.
struct Installer {
    check: &'static [&'static str],
    install: &'static [&'static str],
    python: &'static [&'static str],
}

const INSTALLERS: [Installer; 2] = [
    Installer {
        check: &["python3", "-m", "pip", "--version"],
        install: &["python3", "-m", "pip", "install", "--no-user"],
        python: &["python3"],
    },
    Installer {
        check: &["uv", "--version"],
        install: &["uv", "pip", "install"],
        python: &["uv", "run", "--no-project", "python"],
    },
];

const INSTALL: [&str; 8] = [
    "--require-hashes",
    "--no-deps",
    "--only-binary",
    ":all:",
    "--target",
    "tool",
    "-r",
    "requirements.txt",
];
const BUILD: [&str; 12] = [
    "tool/bin/componentize-py",
    "--quiet",
    "-d",
    "wit",
    "-w",
    "interpreter",
    "componentize",
    "interpreter",
    "-p",
    ".",
    "-o",
    "interpreter.wasm",
];

/// Gives the interpreter's path, unless it is in the binary. `progress` is told of each slow step.
///
/// The work is done in a folder of its own, and the result is moved into place whole. So a set-up
/// that was interrupted leaves nothing that another would use, and two at once take turns.
pub(crate) async fn set_up(
    dir: Option<PathBuf>,
    progress: &(dyn Fn(&str) + Sync),
) -> io::Result<Option<PathBuf>> {
    let is_whole = |dir: Option<PathBuf>| {
        unblock(move || {
            Interpreter::find(dir.as_deref())
                .ok()
                .filter(|it| it.read().is_ok())
        })
    };
    if let Some(interpreter) = is_whole(dir.clone()).await {
        return Ok(interpreter.path);
    }
    let dir = dir.ok_or_else(|| {
        io::Error::other("there is no home directory to keep it in; set WITLING_PYTHON_DIR")
    })?;
    let dir = std::path::absolute(dir)?;
    let work = dir.join(WORK);
    let prepared = unblock({
        let dir = dir.clone();
        move || {
            prepare(&dir).map_err(|error| io::Error::other(format!("{}: {error}", dir.display())))
        }
    });
    let _lock = prepared.await?;

    let path = Interpreter::path_in(&dir);
    let build_and_install = async {
        if is_whole(Some(dir)).await.is_some() {
            return Ok(());
        }
        build(&work, progress).await?;
        let (work, path) = (work.clone(), path.clone());
        unblock(move || install(&work, &path)).await
    };
    let built = build_and_install.await;
    _ = unblock(move || fs::remove_dir_all(work)).await;
    built.map(|()| Some(path))
}

/// Waits for any other set-up, and writes what the interpreter is made from. The file holds the lock.
fn prepare(dir: &Path) -> io::Result<File> {
    fs::create_dir_all(dir)?;
    let lock = File::create(dir.join(LOCK))?;
    lock.lock()?;
    let work = dir.join(WORK);
    _ = fs::remove_dir_all(&work);
    fs::create_dir_all(work.join("wit/deps"))?;
    let tool = (
        "wit/deps/tool.wit",
        include_str!("../../../../wit/tool.wit"),
    );
    INTERPRETER
        .into_iter()
        .chain([tool])
        .try_for_each(|(name, text)| fs::write(work.join(name), text))?;
    Ok(lock)
}

async fn build(work: &Path, progress: &(dyn Fn(&str) + Sync)) -> io::Result<()> {
    for installer in &INSTALLERS {
        if run(work, installer.check, &[]).await.is_ok() {
            progress("downloading componentize-py");
            run(work, installer.install, &INSTALL).await?;
            progress("building CPython and its standard library into a component");
            return run(work, installer.python, &BUILD).await;
        }
    }
    Err(io::Error::other(
        "it needs Python 3 with pip, or uv, and neither is on the PATH",
    ))
}

async fn run(work: &Path, command: &[&str], args: &[&str]) -> io::Result<()> {
    let mut child = Command::new(command[0]);
    child
        .args(&command[1..])
        .args(args)
        .current_dir(work)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    // componentize-py would take in the packages of a virtual environment.
    child
        .env("PYTHONPATH", work.join("tool"))
        .env_remove("VIRTUAL_ENV");
    let output = timeout(STEP_TIMEOUT, child.output()).await??;
    if output.status.success() {
        return Ok(());
    }
    let tail = &output.stderr[output.stderr.len().saturating_sub(2000)..];
    Err(io::Error::other(format!(
        "`{}` failed: {}",
        command.join(" "),
        String::from_utf8_lossy(tail).trim()
    )))
}

fn install(work: &Path, path: &Path) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(work)?;
    file.write_all(&Interpreter::with_hashes(fs::read(
        work.join("interpreter.wasm"),
    )?))?;
    file.as_file()
        .set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
