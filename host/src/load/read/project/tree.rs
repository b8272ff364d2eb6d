//! Where a project's files are, and which of them a package may have.
//!
//! A package's source is as untrusted as its calls. Whatever it imports it can read, so this is
//! the one place that keeps the rest of the machine's files from it.

use std::fs::File;
use std::io;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use witling_protocol::bundle::Files;

use crate::load::footprint::Footprint;
use crate::util::read_limited;

const LIBRARIES: &str = "node_modules";

pub(super) struct Tree {
    /// This has no links in it.
    root: PathBuf,
    place: Place,
    /// Files that are in memory. They hide any on disk.
    pub(super) given: Files,
    footprint: Arc<Footprint>,
}

pub(super) enum Place {
    /// A package's own folder.
    Package,
    /// The folder that a single file happens to be in, which may be someone's home.
    AroundFile,
    Memory,
}

impl Tree {
    pub(super) fn on_disk(
        dir: &Path,
        place: Place,
        footprint: &Arc<Footprint>,
    ) -> io::Result<Self> {
        Ok(Tree {
            root: dir.canonicalize()?,
            place,
            given: Files::new(),
            footprint: footprint.clone(),
        })
    }

    pub(super) fn in_memory(files: Files) -> Self {
        Tree {
            root: "/package".into(),
            place: Place::Memory,
            given: files,
            footprint: Arc::default(),
        }
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    pub(super) fn is_folder(&self, path: &Path) -> Option<bool> {
        let on_disk = || {
            let file = self.footprint.look_at(path)?;
            (file.is_dir() || file.is_file()).then_some(file.is_dir())
        };
        match self.place {
            Place::Memory => self.is_given_folder(path),
            _ if self.given.is_empty() => on_disk(),
            _ => self.is_given_folder(path).or_else(on_disk),
        }
    }

    fn is_given_folder(&self, path: &Path) -> Option<bool> {
        let files = &self.given;
        let name = path.strip_prefix(&self.root).ok()?.to_str()?;
        if files.contains_key(name) {
            return Some(false);
        }
        let inside = format!("{name}/");
        let mut later = files.range::<str, _>((Bound::Included(&*inside), Bound::Unbounded));
        (name.is_empty() || later.next()?.0.starts_with(&inside)).then_some(true)
    }

    /// Gives the real path of a file that the package may have. An error reads on from "it".
    pub(super) fn locate(&self, path: &Path) -> Result<PathBuf, String> {
        if self.is_folder(path) != Some(false) {
            return Err("is missing, or is not a file".into());
        }
        if self.is_given_folder(path).is_some() {
            return Ok(path.into());
        }
        let real = path
            .canonicalize()
            .map_err(|error| format!("cannot be read: {error}"))?;
        let inside = real.strip_prefix(&self.root);
        if inside
            .as_deref()
            .unwrap_or(&real)
            .iter()
            .any(|name| name == LIBRARIES)
        {
            return Ok(real);
        }
        let is_hidden = |inside: &Path| {
            inside
                .iter()
                .any(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        match (inside, &self.place) {
            (Ok(inside), Place::AroundFile) if is_hidden(inside) => Err(
                "is hidden, and only a folder with witling-package.json may import such a file"
                    .into(),
            ),
            (Ok(_), _) => Ok(real),
            (Err(_), _) => Err(
                "is outside the package's folder, and is not in node_modules; move it in, or put \
                 a witling-package.json in a folder that has both files"
                    .into(),
            ),
        }
    }

    /// What the file at `real` is called within the package.
    pub(super) fn name(&self, real: &Path) -> Option<String> {
        let library = || real.iter().skip_while(|name| *name != LIBRARIES).collect();
        let inside = real
            .strip_prefix(&self.root)
            .map_or_else(|_| library(), PathBuf::from);
        inside.into_os_string().into_string().ok()
    }

    /// Reads a file that was located. One of over `limit` bytes is the error `FileTooLarge`.
    pub(super) fn read(&self, real: &Path, limit: usize) -> io::Result<Vec<u8>> {
        let bytes = match (
            self.name(real).and_then(|name| self.given.get(&name)),
            &self.place,
        ) {
            (Some(bytes), _) => bytes.clone(),
            (None, Place::Memory) => return Err(io::ErrorKind::NotFound.into()),
            (None, _) => read_limited(File::open(real)?, limit)?,
        };
        if bytes.len() > limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        Ok(bytes)
    }
}
