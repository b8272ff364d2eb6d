//! Prepares a module or a component: turns text into binary, and finds the ABI.

use bytes::Bytes;
use witling_adapters::{Abi, Outline};

use crate::load::Source;
use crate::load::compile::Module;
use crate::load::read::{self, Layout};
use crate::load::worker::{Job, Workers};
use crate::types::Error;
use crate::util::unblock;

/// `sha256` is the hash of the package as it was read.
pub(super) async fn prepare(
    workers: &Workers,
    source: &Source,
    name: &str,
    layout: &Layout,
    bytes: Bytes,
    sha256: &str,
) -> Result<Module, Error> {
    let mut known_sha256 = matches!(layout, Layout::Bare).then(|| sha256.to_owned());
    let mut wasm = bytes.clone();
    if unblock(move || is_text(&bytes)).await {
        let assembled = workers
            .task()
            .run(
                Job::Assemble {
                    path: source.to_string(),
                },
                wasm,
            )
            .await;
        wasm = assembled
            .map_err(|failure| failure.into_error(source))?
            .into();
        known_sha256 = None;
    }
    let binary = wasm.clone();
    let (outline, sha256) = unblock(move || {
        (
            Outline::read(&binary),
            known_sha256.unwrap_or_else(|| read::sha256(&binary)),
        )
    })
    .await;
    identify(source, name, layout, wasm, sha256, outline)
}

/// Whether `bytes` are in WebAssembly's text format.
pub(crate) fn is_text(bytes: &[u8]) -> bool {
    bytes.first().is_some_and(|&byte| byte != 0)
        && wat::Detect::from_bytes(&*encoding_rs::UTF_8.decode(bytes).0) == wat::Detect::WasmText
}

/// Decides how the binary `wasm`, which has this hash and outline, is to be called.
pub(crate) fn identify(
    source: &Source,
    name: &str,
    layout: &Layout,
    wasm: Bytes,
    sha256: String,
    outline: Result<Outline, witling_adapters::Error>,
) -> Result<Module, Error> {
    let outline = outline.map_err(|error| match layout.module_path() {
        Some(path) => source.error_in(path, error),
        None => source.error(error),
    })?;
    let abi = source.abi.unwrap_or(match (Abi::of(&outline), layout) {
        // A Subako module that makes no requests looks like a command.
        (Abi::Command, Layout::Bundle(_)) => Abi::Subako,
        (abi, _) => abi,
    });
    Ok(Module {
        wasm,
        sha256,
        abi,
        name: abi.is_named().then(|| name.into()),
        is_command_component: abi == Abi::Cli && Abi::of(&outline) == Abi::Native,
        has_startup: outline.has_startup,
        preinit: source.preinit,
    })
}
