//! The calling conventions, and telling them apart.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Outline};

/// How a guest is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Abi {
    /// A component, which needs no adapter.
    Native,
    /// A core module that exports `embabel_dispatch`.
    Reactor,
    /// A WASI command that reads a request line and writes NUL-marked frames.
    Command,
    /// A [`Command`](Abi::Command) whose request has `verb` for `function`.
    CommandVerb,
    /// A WASI command that is an MCP server on stdio, and has files and HTTP.
    Subako,
    /// Any WASI command, as the one tool `run`. It has files.
    Cli,
    /// JavaScript or TypeScript, in a source package or a realm, and not WebAssembly at all.
    Script,
}

impl Abi {
    const ALL: [Abi; 7] = [
        Abi::Native,
        Abi::Reactor,
        Abi::Command,
        Abi::CommandVerb,
        Abi::Subako,
        Abi::Cli,
        Abi::Script,
    ];

    /// Tells the convention from a module's imports and exports, without
    /// validating it. A Subako module that makes no requests looks like a
    /// [`Command`](Abi::Command); only its bundle tells them apart.
    pub fn probe(wasm: &[u8]) -> Result<Abi, Error> {
        Ok(Abi::of(&Outline::read(wasm)?))
    }

    /// The same as [`probe`](Self::probe), for an outline that has been read already.
    pub fn of(outline: &Outline) -> Abi {
        let Outline {
            imports, exports, ..
        } = outline;
        if outline.is_component {
            Abi::Native
        } else if exports.iter().any(|name| name == "embabel_dispatch") {
            Abi::Reactor
        } else if imports.iter().any(|name| name.starts_with("subako_http.")) {
            Abi::Subako
        } else {
            Abi::Command
        }
    }

    /// Whether the guest is told its [name](crate::Adapter::name), which then
    /// shapes the component.
    #[doc(hidden)]
    pub fn is_named(self) -> bool {
        matches!(self, Abi::Subako | Abi::Cli)
    }

    /// The name that [`FromStr`] accepts.
    pub fn name(self) -> &'static str {
        match self {
            Abi::Native => "native",
            Abi::Reactor => "reactor",
            Abi::Command => "command",
            Abi::CommandVerb => "command-verb",
            Abi::Subako => "subako",
            Abi::Cli => "cli",
            Abi::Script => "script",
        }
    }

    pub(crate) fn names() -> String {
        Abi::ALL.map(Abi::name).join(", ")
    }
}

impl fmt::Display for Abi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Abi {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let abi = Abi::ALL.into_iter().find(|abi| abi.name() == name);
        abi.ok_or_else(|| Error::UnknownAbi(name.into()))
    }
}
