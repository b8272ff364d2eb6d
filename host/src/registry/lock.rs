//! `witling.lock`, which records the manifest that each tag named.
//!
//! It is kept by tag and not by package, so that several configuration files can share a folder.

use std::collections::BTreeMap;
use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::check_digest;
use crate::util::read_limited;

pub(crate) const NAME: &str = "witling.lock";
const VERSION: u32 = 1;
const HEADING: &str = "# witling writes this file. To move a tag, run `witling update`.\n";

#[derive(Deserialize, Serialize)]
struct Lock {
    version: u32,
    #[serde(default)]
    tags: toml::Table,
}

/// The digest of each tag. There are none if there is no file. This blocks.
pub(crate) fn read(path: &Path) -> io::Result<BTreeMap<String, String>> {
    let bytes = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(BTreeMap::new()),
        file => read_limited(file?, 4 << 20)?,
    };
    let damaged = |why: &str| {
        io::Error::other(format!(
            "it is damaged ({why}); restore it, or delete it to resolve every tag again"
        ))
    };
    let Lock { version, tags } = toml::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
        .map_err(|error| damaged(error.message()))?;
    if version != VERSION {
        return Err(io::Error::other(format!(
            "it has version {version}, and this witling reads version {VERSION}"
        )));
    }
    let entry = |(tag, digest): (String, toml::Value)| {
        let digest = digest.as_str().unwrap_or_default();
        check_digest(digest)
            .map(|()| (tag, digest.to_owned()))
            .map_err(|why| damaged(&why))
    };
    tags.into_iter().map(entry).collect()
}

/// Changes the file as a whole. Processes that do so at once take turns. This blocks.
pub(crate) fn change(
    path: &Path,
    change: impl FnOnce(&mut BTreeMap<String, String>),
) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let dir = path.with_file_name("");
    let turn = File::open(&dir)?;
    // Some network file systems cannot lock a folder, and the file is replaced whole all the same.
    _ = turn.lock();
    let before = read(&path)?;
    let mut tags = before.clone();
    change(&mut tags);
    if tags == before {
        return Ok(());
    }
    let lock = Lock {
        version: VERSION,
        tags: tags
            .into_iter()
            .map(|(tag, digest)| (tag, digest.into()))
            .collect(),
    };
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(dir)?;
    write!(
        file,
        "{HEADING}{}",
        toml::to_string(&lock).map_err(io::Error::other)?
    )?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
