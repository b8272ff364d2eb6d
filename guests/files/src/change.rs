//! Writing and deleting.

use std::fs::{self, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write as _};
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use witling_sdk::{Result, bail, tool};

use crate::at;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    /// Under /volume/tmp, or /volume/data if that is there. Folders are created.
    path: String,
    text: String,
    /// Add to the end of the file, and do not replace it.
    #[serde(default)]
    append: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Written {
    path: String,
    /// The size of the file now.
    bytes: u64,
}

/// Writes a text file.
#[tool]
pub fn write(Write { path, text, append }: Write) -> Result<Written> {
    let file = Path::new(&path);
    let write = || {
        fs::create_dir_all(file.with_file_name(""))?;
        if append {
            OpenOptions::new()
                .append(true)
                .create(true)
                .open(file)?
                .write_all(text.as_bytes())?;
        } else {
            // So that a full volume does not cost the earlier file. The host deletes
            // what is left under this name.
            let partial = file.with_file_name(format!(
                ".{:x}.witling-partial",
                RandomState::new().hash_one(0)
            ));
            fs::write(&partial, text).and_then(|()| fs::rename(partial, file))?;
        }
        io::Result::Ok(fs::metadata(file)?.len())
    };
    let bytes = write().map_err(at(&path))?;
    Ok(Written { path, bytes })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Delete {
    path: String,
    /// Needed for a folder that is not empty.
    #[serde(default)]
    recursive: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Deleted {
    deleted: String,
}

/// Deletes a file or a folder.
#[tool]
pub fn delete(Delete { path, recursive }: Delete) -> Result<Deleted> {
    let components: Vec<_> = Path::new(&path).components().collect();
    if components.len() < 4 || components.contains(&std::path::Component::ParentDir) {
        bail!("{path}: name something inside /volume/tmp or /volume/data, without `..`");
    }
    let deleted = match (Path::new(&path).is_dir(), recursive) {
        (false, _) => fs::remove_file(&path),
        (true, false) => fs::remove_dir(&path),
        (true, true) => fs::remove_dir_all(&path),
    };
    deleted.map_err(at(&path))?;
    Ok(Deleted { deleted: path })
}
