//! `witling-package.json` and `subako-package.json`.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::MODULE;
use crate::Size;

const MAX_SIZE: Size = Size::kib(256);
const MAX_NAME_BYTES: usize = 128;

/// The endings of the files that a source package may start from.
pub const SOURCE_ENDINGS: [&str; 5] = [".ts", ".mts", ".js", ".mjs", ".py"];

/// What a bundle says of itself. This is `witling-package.json`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `name`")]
pub struct Manifest {
    /// The package's name.
    pub name: String,
    /// The author's name for this version.
    pub version: Option<String>,
    /// What the package is for.
    pub description: Option<String>,
    /// The path of the package's module, or of the source that has its tools.
    #[serde(default = "default_main")]
    pub main: String,
    /// What the package would like to be granted.
    pub needs: Option<Needs>,
}

/// What a package asks for. Nothing is granted because of this.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub struct Needs {
    /// The hosts that it sends requests to.
    pub hosts: Vec<String>,
    /// The origins for which it expects the host to add a credential.
    pub credentials: Vec<String>,
    /// The patterns of the tools that it calls.
    pub gateway: Vec<String>,
    /// Whether it uses `/volume/data`.
    pub data: bool,
}

/// The members of `subako-package.json` that witling reads. Others are for other hosts.
#[derive(Deserialize)]
#[serde(expecting = "an object with `abi` and `name`")]
struct Subako {
    abi: u64,
    name: String,
    description: Option<String>,
}

fn default_main() -> String {
    MODULE.into()
}

impl Manifest {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, String> {
        let mut manifest: Manifest = parse(bytes)?;
        check_name(&manifest.name)?;
        manifest.main = manifest.main.trim_start_matches("./").into();
        if !is_plain_path(&manifest.main) {
            return Err("`main` must be a path within the package, with no `..`".into());
        }
        if !manifest.is_source() && !manifest.main.ends_with(".wasm") {
            return Err(format!(
                "`main` must end in {} or .wasm",
                SOURCE_ENDINGS.join(", ")
            ));
        }
        Ok(manifest)
    }

    pub(super) fn parse_subako(bytes: &[u8]) -> Result<Self, String> {
        let Subako {
            abi,
            name,
            description,
        } = parse(bytes)?;
        if abi != 1 {
            return Err(format!("`abi` is {abi}, and only 1 is known"));
        }
        check_name(&name)?;
        Ok(Manifest {
            name,
            version: None,
            description,
            main: default_main(),
            needs: None,
        })
    }

    /// Whether `main` is Python.
    pub fn is_python(&self) -> bool {
        self.main.ends_with(".py")
    }

    /// Whether `main` is source, and not WebAssembly.
    pub fn is_source(&self) -> bool {
        SOURCE_ENDINGS
            .iter()
            .any(|ending| self.main.ends_with(ending))
    }
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    MAX_SIZE
        .check("it is", bytes.len())
        .map_err(|error| error.to_string())?;
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    serde_json::from_str(&text).map_err(|error| error.to_string())
}

/// Whether `path` is relative, and has only ordinary components.
pub fn is_plain_path(path: &str) -> bool {
    !path.contains('\0') && !path.split('/').any(|name| matches!(name, "" | "." | ".."))
}

/// Checks a package's name, as a bundle or a realm gives it.
pub fn check_name(name: &str) -> Result<(), String> {
    if !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.contains(char::is_control) {
        return Err(format!(
            "`name` must be 1 to {MAX_NAME_BYTES} bytes, with no control characters"
        ));
    }
    Ok(())
}
