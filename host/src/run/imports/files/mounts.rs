//! The directories that a call sees.

use std::fs::File;
use std::io;

use wasmtime::error::Context;
use wasmtime_wasi::filesystem::{Descriptor, Dir, FsPerms, OpenMode};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use witling_protocol::bundle;

use super::{Fd, FilesView};
use crate::storage::Area;

impl FilesView<'_> {
    fn open_assets(&self) -> io::Result<File> {
        match &self.files.package {
            Some(stored) => File::open(stored.path().join(bundle::ASSETS)),
            None => self.files.storage.empty(),
        }
    }

    fn open_mounts(&mut self) -> wasmtime::Result<Vec<(String, File, FsPerms)>> {
        let context = self.context;
        let assets = self.open_assets().context("cannot mount /package")?;
        // This is always mounted, and first, because Go makes the first mount its working directory.
        let mut mounts = vec![("/package".into(), assets, FsPerms::ReadOnly)];
        if context.session.is_some() {
            let volume = self.volume().context("cannot mount /volume")?;
            for area in [Area::Tmp, Area::Data] {
                if area.is_granted(&context.grant) {
                    let dir = volume.area(area).context("cannot mount /volume")?;
                    mounts.push((area.mount().into(), dir, FsPerms::ReadWrite));
                }
            }
        }
        for (name, path) in context.grant.skills() {
            let mount = format!("/skills/{name}");
            let dir = File::open(path).with_context(|| format!("cannot mount {mount}"))?;
            mounts.push((mount, dir, FsPerms::ReadOnly));
        }
        Ok(mounts)
    }
}

impl preopens::Host for FilesView<'_> {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        let mounts = self.open_mounts()?.into_iter().map(|(path, dir, perms)| {
            let mut mode = OpenMode::READ;
            mode.set(OpenMode::WRITE, perms == FsPerms::ReadWrite);
            let dir = Descriptor::Dir(Dir::new(dir, perms, mode, true));
            let fd = self.table.push(dir)?;
            if path == Area::Data.mount() && self.volume()?.syncs() {
                self.files.lasting.follow(&fd);
            }
            Ok((fd, path))
        });
        mounts.collect()
    }
}
