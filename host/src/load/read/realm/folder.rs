//! Reads files from inside a realm, and keeps what it has read.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use witling_protocol::Size;
use witling_protocol::bundle::Files;

use super::error::BadRealm;
use crate::util::read_limited;

enum Place {
    Disk(PathBuf),
    Archive(Files),
}

pub(super) struct Folder {
    place: Place,
    pub(super) files: Files,
    /// Every path that `has` was asked about, whether or not there was a file.
    pub(super) looked_for: BTreeSet<String>,
    /// Whether a file was there and could not be read, as when descriptors run out.
    pub(super) has_failed: bool,
}

impl Folder {
    pub(super) fn open(dir: &Path) -> io::Result<Self> {
        Ok(Self::at(Place::Disk(dir.canonicalize()?)))
    }

    pub(super) fn in_memory(files: Files) -> Self {
        Self::at(Place::Archive(files))
    }

    fn at(place: Place) -> Self {
        Folder {
            place,
            files: Files::new(),
            looked_for: BTreeSet::new(),
            has_failed: false,
        }
    }

    pub(super) fn has(&mut self, path: &str) -> bool {
        self.looked_for.insert(path.into());
        match &self.place {
            Place::Disk(root) => root.join(path).is_file(),
            Place::Archive(files) => files.contains_key(path),
        }
    }

    pub(super) fn read(&mut self, path: &str, limit: Size) -> Result<&[u8], BadRealm> {
        let failed = |error| BadRealm::File(path.into(), error);
        let bytes = match &self.place {
            Place::Disk(root) => {
                let real = root.join(path).canonicalize().map_err(failed)?;
                if !real.starts_with(root) || !real.is_file() {
                    return Err(BadRealm::NotAFile(path.into()));
                }
                File::open(real).and_then(|file| read_limited(file, limit.bytes()))
            }
            Place::Archive(files) => files
                .get(path)
                .cloned()
                .ok_or(io::ErrorKind::NotFound.into()),
        };
        self.has_failed |= bytes.is_err();
        let bytes = bytes.map_err(failed)?;
        limit.check(format_args!("{path} is"), bytes.len())?;
        Ok(self.files.entry(path.into()).or_insert(bytes))
    }

    pub(super) fn text(&mut self, path: &str, limit: Size) -> Result<String, BadRealm> {
        decode(path, self.read(path, limit)?)
    }
}

pub(super) fn decode(path: &str, bytes: &[u8]) -> Result<String, BadRealm> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into()),
        (.., true) => Err(BadRealm::NotText(path.into())),
    }
}
