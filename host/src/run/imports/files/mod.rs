//! `wasi:filesystem`, as a guest imports it.
//!
//! Wasmtime's own implementation serves whatever cannot change a volume's size. Everything
//! else goes through the volume's ledger, which enforces the quota and the write budget.
//!
//! Files are read and written on the calling thread, a bounded amount at a time. Handing a block
//! to another thread would cost more than the page cache takes for that block. A server instead
//! runs the whole call on a thread that may block, as `isolation` explains.

mod descriptor;
mod lasting;
mod listing;
mod mounts;
mod partials;
mod stream;

use std::io;
use std::sync::{Arc, LazyLock};

use wasmtime::component::{HasData, Linker, Resource, ResourceTable};
use wasmtime_wasi::WasiCtx;
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemCtx, WasiFilesystemCtxView};
use wasmtime_wasi::p2::bindings::filesystem::{preopens, types};

use crate::context::CallContext;
use crate::run::Program;
use crate::storage::{DirLock, Storage, Volume};
use lasting::Lasting;
pub(in crate::run) use mounts::has_further_mounts;
use partials::Partials;

type Fd = Resource<Descriptor>;

/// The settings for what is left to Wasmtime. By default it would hand every `stat` of an open
/// file to another thread, which takes many times as long as the `stat`.
static STOCK: LazyLock<WasiFilesystemCtx> = LazyLock::new(|| {
    let mut wasi = WasiCtx::builder()
        .allow_blocking_current_thread(true)
        .build();
    wasi.filesystem().clone()
});

/// One guest's files.
pub(crate) struct Files {
    storage: Arc<Storage>,
    /// The stored package whose assets are mounted at `/package`.
    package: Option<Arc<DirLock>>,
    source: Option<Arc<DirLock>>,
    /// These must be deleted while the volume is still open.
    partials: Partials,
    lasting: Lasting,
    volume: Option<Arc<Volume>>,
    stock: WasiFilesystemCtx,
}

impl Files {
    /// `volume` is that of a named session, which is entered before its guest starts.
    pub(crate) fn new(
        storage: Arc<Storage>,
        program: &Program,
        volume: Option<Arc<Volume>>,
    ) -> Self {
        Files {
            storage,
            package: program.assets.clone(),
            source: program.source.clone(),
            partials: Partials::default(),
            lasting: Lasting::default(),
            volume,
            stock: STOCK.clone(),
        }
    }
}

/// All that an operation on files can touch.
pub(crate) struct FilesView<'a> {
    pub(crate) files: &'a mut Files,
    pub(crate) table: &'a mut ResourceTable,
    pub(crate) context: &'a Arc<CallContext>,
}

impl HasData for Files {
    type Data<'a> = FilesView<'a>;
}

/// Replaces Wasmtime's `wasi:filesystem`, which must be in `linker` already.
pub(crate) fn add_to_linker<T: Send + 'static>(
    linker: &mut Linker<T>,
    view: fn(&mut T) -> FilesView<'_>,
) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    types::add_to_linker::<_, Files>(linker, view)?;
    preopens::add_to_linker::<_, Files>(linker, view)?;
    linker.allow_shadowing(false);
    Ok(())
}

impl FilesView<'_> {
    /// Wasmtime's own implementation.
    fn stock(&mut self) -> WasiFilesystemCtxView<'_> {
        WasiFilesystemCtxView {
            ctx: &mut self.files.stock,
            table: self.table,
        }
    }

    /// The volume of an ephemeral session is made here, so that only a guest with files
    /// pays for it.
    fn volume(&mut self) -> io::Result<Arc<Volume>> {
        if let Some(volume) = &self.files.volume {
            return Ok(volume.clone());
        }
        let session = self
            .context
            .session
            .as_ref()
            .ok_or(io::ErrorKind::NotFound)?;
        Ok(self
            .files
            .volume
            .insert(session.ephemeral_volume()?)
            .clone())
    }
}
