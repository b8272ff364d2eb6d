//! The directories that a call sees.

use std::fs::File;
use std::io;
use std::sync::Arc;

use wasmtime::error::Context;
use wasmtime_wasi::filesystem::{Descriptor, Dir, FsPerms, OpenMode};
use wasmtime_wasi::p2::bindings::filesystem::preopens;

use super::{Fd, State};
use crate::storage::{Area, Volume};

impl State {
    /// The volume of a named session was entered before the guest started. That of
    /// an ephemeral one is made here, so that only a guest with files pays for it.
    pub(super) fn volume(&mut self) -> io::Result<Arc<Volume>> {
        if let Some(volume) = &self.volume {
            return Ok(volume.clone());
        }
        let session = self.scope.session.as_ref().ok_or(io::ErrorKind::NotFound)?;
        Ok(self.volume.insert(session.ephemeral_volume()?).clone())
    }

    fn open_mounts(&mut self) -> wasmtime::Result<Vec<(String, File, FsPerms)>> {
        let scope = self.scope.clone();
        let assets = self.package.open_assets().context("cannot mount /package")?;
        // Always there, and first: Go takes the first for its working directory.
        let mut mounts = vec![("/package".into(), assets, FsPerms::ReadOnly)];
        if scope.session.is_some() {
            let volume = self.volume().context("cannot mount /volume")?;
            for area in [Area::Tmp, Area::Data] {
                if scope.grant.allows_area(area) {
                    let dir = volume.area(area).context("cannot mount /volume")?;
                    mounts.push((area.mount().into(), dir, FsPerms::ReadWrite));
                }
            }
        }
        for (name, path) in scope.grant.skills() {
            let mount = format!("/skills/{name}");
            let dir = File::open(path).with_context(|| format!("cannot mount {mount}"))?;
            mounts.push((mount, dir, FsPerms::ReadOnly));
        }
        Ok(mounts)
    }
}

impl preopens::Host for State {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        let mounts = self.open_mounts()?.into_iter().map(|(path, dir, perms)| {
            let mut mode = OpenMode::READ;
            mode.set(OpenMode::WRITE, perms == FsPerms::ReadWrite);
            let dir = Descriptor::Dir(Dir::new(dir, perms, mode, true));
            Ok((self.table.push(dir)?, path))
        });
        mounts.collect()
    }
}
