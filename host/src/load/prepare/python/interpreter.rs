//! Finds the Python interpreter, in the binary or where it was set up.
//!
//! The interpreter's file ends in a custom section with two hashes. The first is of what it was
//! made from, and is also its name. The second is of its content, which differs from build to build.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use witling_adapters::python::{self, INTERPRETER};

use crate::load::compile::Recipe;
use crate::load::read::sha256;

/// The interpreter in gzip, and then its hashes.
#[cfg(feature = "python")]
const EMBEDDED: Option<&[u8]> = Some(include_bytes!(concat!(env!("OUT_DIR"), "/python.gz")));
#[cfg(not(feature = "python"))]
const EMBEDDED: Option<&[u8]> = None;

/// The id, the size and the name of a custom section that has two hashes in hexadecimal.
const SECTION: &[u8] = b"\x00\x88\x01\x07witling";
const HASHES: usize = 128;

#[derive(Clone)]
pub(crate) struct Interpreter {
    /// There is none for the one in the binary.
    pub(crate) path: Option<PathBuf>,
    /// The hash of its content.
    pub(super) sha256: String,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum NoInterpreter {
    #[error("it is Python, and the interpreter is not set up; run `witling setup python`")]
    Missing,
    #[error(
        "the Python interpreter in this binary was made by another version of witling; build the binary again"
    )]
    Stale,
}

fn recipe_sha256() -> String {
    sha256(String::from_iter(INTERPRETER.map(|(_, text)| text)).as_bytes())
}

/// The hash of the content, if `tail` ends an interpreter that this version would have made.
fn content_sha256(tail: &[u8]) -> Option<String> {
    let hashes = str::from_utf8(tail.last_chunk::<HASHES>()?).ok()?;
    hashes.strip_prefix(&recipe_sha256()).map(String::from)
}

impl Interpreter {
    pub(super) fn path_in(dir: &Path) -> PathBuf {
        dir.join(format!("{:.16}.wasm", recipe_sha256()))
    }

    /// Adds the hashes to what componentize-py has made.
    pub(super) fn with_hashes(mut component: Vec<u8>) -> Vec<u8> {
        let hashes = recipe_sha256() + &sha256(&component);
        component.extend(SECTION.iter().chain(hashes.as_bytes()));
        component
    }

    /// This reads only the file's end, and blocks.
    pub(crate) fn find(dir: Option<&Path>) -> Result<Self, NoInterpreter> {
        if let Some(embedded) = EMBEDDED {
            let sha256 = content_sha256(embedded).ok_or(NoInterpreter::Stale)?;
            return Ok(Interpreter { path: None, sha256 });
        }
        let path = Self::path_in(dir.ok_or(NoInterpreter::Missing)?);
        let tail = || {
            let (file, mut tail) = (File::open(&path)?, [0; HASHES]);
            file.read_exact_at(
                &mut tail,
                file.metadata()?.len().saturating_sub(HASHES as u64),
            )?;
            io::Result::Ok(tail)
        };
        let sha256 = tail()
            .ok()
            .and_then(|tail| content_sha256(&tail))
            .ok_or(NoInterpreter::Missing)?;
        Ok(Interpreter {
            path: Some(path),
            sha256,
        })
    }

    /// Reads all of the interpreter, and checks it. This blocks.
    pub(crate) fn read(&self) -> Result<Vec<u8>, witling_adapters::Error> {
        #[cfg(feature = "python")]
        if let Some(embedded) = EMBEDDED {
            let mut bytes = Vec::new();
            io::copy(&mut flate2::bufread::GzDecoder::new(embedded), &mut bytes)
                .map_err(|error| python::unusable(format!("this binary is damaged: {error}")))?;
            return Ok(bytes);
        }
        let path = self.path.clone().unwrap_or_default();
        let bytes = fs::read(&path).unwrap_or_default();
        if sha256(&bytes[..bytes.len().saturating_sub(SECTION.len() + HASHES)]) != self.sha256 {
            let why = format!(
                "{} is damaged, or has been replaced; run `witling setup python`, and start witling again",
                path.display()
            );
            return Err(python::unusable(why));
        }
        Ok(bytes)
    }

    pub(crate) fn recipe(&self) -> Recipe {
        let interpreter = self.clone();
        Recipe::Installed(
            format!("python {}", self.sha256),
            Arc::new(move || python::engine(&interpreter.read()?)),
        )
    }
}
