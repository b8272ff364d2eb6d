//! The files from which a source package is made.
//!
//! Only the files that the package's imports reach belong to it, and only the bundler can tell
//! which those are. So reading such a package gives a [`Project`], from which the bundler then
//! takes files. `tree` decides which files it may have.
//!
//! When the bundler is done, the files that it took are added to the bundle, with a table of what
//! each import stood for. That is `imports`. A bundle with such a table is *sealed*: it is whole
//! without any `node_modules`, and is how a package is hashed, stored and packed.

mod imports;
mod tree;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use witling_protocol::bundle::{self, Bundle, Files};
use witling_protocol::{Count, Size};

use crate::load::footprint::Footprint;
use imports::IMPORTS;
pub(crate) use imports::Link;
use tree::{Place, Tree};

const MAX_SIZE: Size = Size::mib(40);
const MAX_FILES: usize = 20_000;
const MAX_SETTINGS_SIZE: Size = Size::mib(1);

const IMPORTABLE: [&str; 6] = [".ts", ".mts", ".js", ".mjs", ".cjs", ".json"];

fn is_importable(name: &str) -> bool {
    IMPORTABLE.iter().any(|ending| name.ends_with(ending))
}

pub(crate) struct Project {
    tree: Tree,
    /// What each import stands for, if the package came sealed.
    links: Option<Vec<Link>>,
    /// The real path of the file that has each name.
    paths: HashMap<String, PathBuf>,
    taken: Files,
    size: usize,
    is_over_limit: bool,
}

/// Why a file was not taken.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NotTaken {
    #[error("{0}: {1}")]
    Unreadable(String, #[source] io::Error),
    #[error("{0} is not UTF-8")]
    NotText(String),
    #[error(
        "its source, with its libraries, is over the limit of {MAX_SIZE} or {} files",
        Count(MAX_FILES)
    )]
    TooLarge,
}

impl Project {
    /// The project of a package with no source.
    pub(crate) fn empty() -> Self {
        Self::new(Tree::in_memory(Files::new()))
    }

    /// The project of a package that is one file in `dir`.
    pub(super) fn around_file(dir: &Path, footprint: &Arc<Footprint>) -> io::Result<Self> {
        let mut project = Self::new(Tree::on_disk(dir, Place::AroundFile, footprint)?);
        // The package gets a manifest of its own.
        project
            .paths
            .insert(bundle::MANIFEST.into(), PathBuf::new());
        Ok(project)
    }

    pub(super) fn in_folder(
        dir: &Path,
        footprint: &Arc<Footprint>,
        bundle: &mut Bundle,
    ) -> io::Result<Self> {
        Self::new(Tree::on_disk(dir, Place::Package, footprint)?).unseal(bundle)
    }

    /// A project of `files`, which may import the libraries in `dir`.
    pub(crate) fn given(
        files: Files,
        dir: Option<&Path>,
        footprint: &Arc<Footprint>,
    ) -> io::Result<Self> {
        let mut tree = match dir {
            Some(dir) => Tree::on_disk(dir, Place::AroundFile, footprint)?,
            None => Tree::in_memory(Files::new()),
        };
        tree.given = files;
        Ok(Self::new(tree))
    }

    pub(super) fn in_archive(bundle: &mut Bundle) -> io::Result<Self> {
        let mut files = std::mem::take(&mut bundle.others);
        // A source may import these too.
        let importable = bundle.files.iter().filter(|(path, _)| is_importable(path));
        files.extend(importable.map(|(path, bytes)| (path.clone(), bytes.clone())));
        Self::new(Tree::in_memory(files)).unseal(bundle)
    }

    fn new(tree: Tree) -> Self {
        Project {
            tree,
            links: None,
            paths: HashMap::from([(IMPORTS.into(), PathBuf::new())]),
            taken: Files::new(),
            size: 0,
            is_over_limit: false,
        }
    }

    /// If the package is sealed, adds all of its files to `bundle`. Its digest then does not depend
    /// on what this version's bundler makes of them.
    fn unseal(self, bundle: &mut Bundle) -> io::Result<Self> {
        let root = self.tree.root().to_owned();
        if self.tree.is_folder(&root.join(IMPORTS)).is_none() {
            return Ok(self);
        }
        let mut read = |name: &str| {
            let named = |error| io::Error::other(format!("{name:.200}: {error}"));
            let real = self
                .tree
                .locate(&root.join(name))
                .map_err(|why| named(format!("it {why}")))?;
            let bytes = self
                .tree
                .read(&real, MAX_SIZE.bytes())
                .map_err(|error| named(error.to_string()))?;
            bundle.add_source(name.into(), bytes.clone())?;
            Ok::<_, io::Error>(bytes)
        };
        let (names, links) = imports::parse(&read(IMPORTS)?)?;
        let files = names
            .into_iter()
            .map(|name| read(&name).map(|bytes| (name, bytes)));
        let mut sealed = Self::new(Tree::in_memory(files.collect::<io::Result<_>>()?));
        sealed.links = Some(links);
        Ok(sealed)
    }

    pub(crate) fn root(&self) -> String {
        self.tree.root().to_string_lossy().into()
    }

    pub(crate) fn links(&self) -> Option<Vec<Link>> {
        self.links.clone()
    }

    pub(crate) fn is_over_limit(&self) -> bool {
        self.is_over_limit
    }

    /// Gives nothing unless there is a file or a folder at `path`.
    pub(crate) fn is_folder(&self, path: &str) -> Option<bool> {
        self.tree.is_folder(path.as_ref())
    }

    /// Reads a file of settings, which does not become part of the package.
    pub(crate) fn peek(&self, path: &str) -> Option<String> {
        let real = self.tree.locate(path.as_ref()).ok()?;
        let bytes = self.tree.read(&real, MAX_SETTINGS_SIZE.bytes()).ok()?;
        Some(encoding_rs::UTF_8.decode(&bytes).0.into())
    }

    /// Gives the real path of a file, and its name within the package. An error reads on from "it".
    pub(crate) fn locate(&mut self, path: &str) -> Result<(String, String), String> {
        let real = self.tree.locate(path.as_ref())?;
        if !is_importable(&real.to_string_lossy()) && real.extension().is_none_or(|it| it != "node")
        {
            return Err(format!(
                "is not a {} file; put it in assets/, and read it with fs",
                IMPORTABLE.join(", ")
            ));
        }
        let mut name = self
            .tree
            .name(&real)
            .ok_or("has a name that is not UTF-8")?;
        // Two folders of libraries, one above the other, can have files at the same paths.
        while *self
            .paths
            .entry(name.clone())
            .or_insert_with(|| real.clone())
            != real
        {
            name.insert_str(0, "~/");
        }
        Ok((real.to_string_lossy().into(), name))
    }

    pub(crate) fn take(&mut self, name: &str) -> Result<String, NotTaken> {
        let unreadable = |error| NotTaken::Unreadable(name.into(), error);
        let real = self
            .paths
            .get(name)
            .ok_or_else(|| unreadable(io::ErrorKind::NotFound.into()))?;
        let read = self.tree.read(real, MAX_SIZE.bytes() - self.size);
        self.is_over_limit |= self.taken.len() == MAX_FILES
            || read
                .as_ref()
                .is_err_and(|error| error.kind() == io::ErrorKind::FileTooLarge);
        if self.is_over_limit {
            return Err(NotTaken::TooLarge);
        }
        let bytes = read.map_err(unreadable)?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        let text = text.into_owned();
        self.size += bytes.len();
        self.taken.insert(name.into(), bytes);
        // Node runs a library that has a stray byte in a comment, and its user cannot mend it.
        if is_malformed && !name.contains("node_modules/") {
            return Err(NotTaken::NotText(name.into()));
        }
        Ok(text)
    }

    /// Adds the files that were taken to `bundle`, with their `links`.
    pub(crate) fn seal(self, bundle: &mut Bundle, links: &[Link]) -> io::Result<()> {
        if self.links.is_some() {
            return Ok(());
        }
        bundle.add_source(IMPORTS.into(), imports::write(self.taken.keys(), links)?)?;
        self.taken
            .into_iter()
            .try_for_each(|(name, bytes)| bundle.add_source(name, bytes))
    }
}
