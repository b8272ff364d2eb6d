//! The directories that a call sees.

use std::fs::File;
use std::io;

use wasmtime::error::Context;
use wasmtime_wasi::filesystem::{Descriptor, Dir, FsPerms, OpenMode};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use witling_protocol::bundle;

use super::{Fd, FilesView};
use crate::policy::{Grant, Mount};
use crate::storage::Area;

/// Where a Python package's own folder is. No grant can mount anything under `/package`.
const SOURCE: &str = "/package/.source";

/// A directory that is open, and the area of the volume that it is, if it is one.
type Opened = (File, Option<Area>);

impl FilesView<'_> {
    fn open_assets(&self) -> io::Result<File> {
        match &self.files.package {
            Some(stored) => File::open(stored.path().join(bundle::ASSETS)),
            None => self.files.storage.empty(),
        }
    }

    /// Gives nothing for an area that the call does not have.
    fn open_mount(&mut self, source: &Mount) -> io::Result<Option<Opened>> {
        let area = match source {
            Mount::Folder(dir) => return Ok(Some((File::open(dir)?, None))),
            Mount::Tmp => Area::Tmp,
            Mount::Data => Area::Data,
        };
        if self.context.session.is_none() || !area.is_granted(&self.context.grant) {
            return Ok(None);
        }
        Ok(Some((self.volume()?.area(area)?, Some(area))))
    }

    fn open_mounts(&mut self) -> wasmtime::Result<Vec<(String, Opened)>> {
        let grant = &self.context.grant;
        let areas = [(Area::Tmp, Mount::Tmp), (Area::Data, Mount::Data)];
        let areas = areas.map(|(area, source)| (area.mount().into(), source));
        let skills = grant
            .skills()
            .iter()
            .map(|(name, dir)| (format!("/skills/{name}"), Mount::Folder(dir.clone())));
        let source = self
            .files
            .source
            .iter()
            .map(|stored| (SOURCE.into(), Mount::Folder(stored.path().into())));
        let sources: Vec<_> = areas
            .into_iter()
            .chain(source)
            .chain(skills)
            .chain(grant.mounts().clone())
            .collect();

        let assets = self.open_assets().context("cannot mount /package")?;
        let mut mounts = vec![("/package".into(), (assets, None))];
        for (path, source) in sources {
            let opened = self
                .open_mount(&source)
                .with_context(|| format!("cannot mount {path}"))?;
            mounts.extend(opened.map(|opened| (path, opened)));
        }
        // Go makes the first mount its working directory. That is `/`, or else `/package`.
        mounts.sort_by_key(|(path, _)| path != "/");
        Ok(mounts)
    }
}

/// Whether `open_mounts` gives a module more than `/package` and `/volume/tmp`, which a snapshot has seen.
pub(in crate::run) fn has_further_mounts(grant: &Grant) -> bool {
    grant.allows_data() || !grant.skills().is_empty() || !grant.mounts().is_empty()
}

impl preopens::Host for FilesView<'_> {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        let mounts = self.open_mounts()?.into_iter().map(|(path, (dir, area))| {
            let (perms, mode) = match area {
                Some(_) => (FsPerms::ReadWrite, OpenMode::READ | OpenMode::WRITE),
                None => (FsPerms::ReadOnly, OpenMode::READ),
            };
            let fd = self
                .table
                .push(Descriptor::Dir(Dir::new(dir, perms, mode, true)))?;
            if matches!(area, Some(Area::Data)) && self.volume()?.syncs() {
                self.files.lasting.follow(&fd);
            }
            Ok((fd, path))
        });
        mounts.collect()
    }
}
