//! A client starts a server with no shell, so a `~` in a path arrives as it was typed.

use std::path::{Path, PathBuf};

/// Joins `path` to `base`, unless it starts with `~` for the home folder. If something by that
/// name exists in `base`, it is taken as written.
pub(crate) fn expand_home(base: &Path, path: &Path) -> Result<PathBuf, String> {
    let (written, mut parts) = (base.join(path), path.iter());
    let Some(first) = parts
        .next()
        .filter(|first| first.as_encoded_bytes().starts_with(b"~"))
    else {
        return Ok(written);
    };
    let is_file_name = first != "~" && parts.clone().next().is_none();
    if is_file_name || written.exists() {
        return Ok(written);
    }
    match dirs::home_dir().filter(|_| first == "~") {
        Some(home) => Ok(home.join(parts.as_path())),
        None => Err(format!(
            "{} cannot be expanded; write the whole path",
            first.display()
        )),
    }
}
