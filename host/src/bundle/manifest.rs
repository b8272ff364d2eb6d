//! `subako-package.json`.

use serde::Deserialize;

const MAX_BYTES: usize = 256 << 10;

/// Other members are for other hosts, and are left alone.
#[derive(Deserialize)]
#[serde(expecting = "an object with `abi` and `name`")]
pub(crate) struct Manifest {
    abi: u64,
    pub(crate) name: String,
    pub(crate) description: Option<String>,
}

impl Manifest {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, String> {
        if bytes.len() > MAX_BYTES {
            return Err("it is larger than the limit of 256 KiB".into());
        }
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        let manifest: Manifest = serde_json::from_str(&text).map_err(|error| error.to_string())?;
        if manifest.abi != 1 {
            return Err(format!("`abi` is {}, and only 1 is known", manifest.abi));
        }
        check_name(&manifest.name)?;
        Ok(manifest)
    }
}

pub(crate) fn check_name(name: &str) -> Result<(), String> {
    if !(1..=128).contains(&name.len()) || name.contains(char::is_control) {
        return Err("`name` must be 1 to 128 bytes, with no control characters".into());
    }
    Ok(())
}
