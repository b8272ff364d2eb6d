//! What can be wrong with a file.

use serde::{Deserialize, Serialize};

use crate::Abi;

/// Why a file cannot be adapted. A message reads on from the file's name.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There are no bytes at all.
    #[error("the file is empty")]
    Empty,

    /// The bytes do not start as WebAssembly does.
    #[error("the file is not WebAssembly: it does not start with \"\\0asm\"")]
    NotWasm,

    /// The bytes are cut short or malformed, or use a proposal that is not
    /// supported.
    #[error("the file is not valid WebAssembly: {0}")]
    Invalid(String),

    /// The component is for WASI 0.3, or has the asynchronous functions that came with it.
    #[error("the component needs WASI 0.3, which is not supported yet; build it for WASI 0.2")]
    Wasi03,

    /// Compiling it would take more than any real program needs.
    #[error("{0}")]
    TooLarge(String),

    /// The module and its ABI disagree about an import or an export.
    #[error("the module cannot run as a {abi}: {problem}")]
    #[non_exhaustive]
    Mismatch {
        /// The ABI that it was tried as.
        abi: Abi,
        /// Which import or export is at fault, and how.
        problem: String,
    },

    /// There is no ABI of this name.
    #[error("`{0}` is not an ABI; choose from {names}", names = Abi::names())]
    UnknownAbi(String),

    /// The module is valid, but what was generated from it is not. That happens
    /// when it is already at one of WebAssembly's own limits.
    #[error("the module could not be made into a component: {0}")]
    Encode(String),
}

impl Error {
    // Not `From`, which would make these crates' versions part of our API.
    pub(crate) fn invalid(error: wasmparser::BinaryReaderError) -> Self {
        let (message, offset) = (error.message(), error.offset());
        Error::Invalid(if message.starts_with("unexpected end-of-file") {
            format!("it is truncated, or damaged near byte {offset}")
        } else {
            format!("{message} (at byte {offset})")
        })
    }

    pub(crate) fn encode(error: impl std::fmt::Display) -> Self {
        Error::Encode(format!("{error:#}"))
    }
}
