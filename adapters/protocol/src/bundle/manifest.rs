//! `subako-package.json`.

use serde::Deserialize;

use crate::Size;

const MAX_SIZE: Size = Size::kib(256);
const MAX_NAME_BYTES: usize = 128;

/// The members that witling reads. Others are for other hosts, and are left alone.
#[derive(Deserialize)]
#[serde(expecting = "an object with `abi` and `name`")]
pub struct Manifest {
    abi: u64,
    /// The package's name.
    pub name: String,
    /// What the package is for.
    pub description: Option<String>,
}

impl Manifest {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, String> {
        MAX_SIZE
            .check("it is", bytes.len())
            .map_err(|error| error.to_string())?;
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let manifest: Manifest = serde_json::from_str(&text).map_err(|error| error.to_string())?;
        if manifest.abi != 1 {
            return Err(format!("`abi` is {}, and only 1 is known", manifest.abi));
        }
        check_name(&manifest.name)?;
        Ok(manifest)
    }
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
