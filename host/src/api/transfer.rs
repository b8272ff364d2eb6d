//! Files on their way out of a volume, or into one.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::Arc;

use crate::storage::{BRIEF, BULK, SessionFiles, Upload, Volume, VolumePath};
use crate::types::Error;
use crate::util::Offloaded;

/// A file of a volume, open to read. The session is in use until it is dropped.
///
/// [`Read`] and [`Seek`] block. In async code, use [`next_chunk`](Self::next_chunk).
pub struct VolumeFile {
    files: Arc<SessionFiles>,
    path: String,
    bytes: u64,
    open: Arc<Offloaded<OpenFile>>,
}

struct OpenFile {
    file: File,
    _volume: Arc<Volume>,
}

impl VolumeFile {
    /// This blocks.
    pub(super) fn open(
        files: Arc<SessionFiles>,
        volume: Arc<Volume>,
        place: &VolumePath,
        path: String,
    ) -> io::Result<Self> {
        let file = volume.open(place)?;
        Ok(VolumeFile {
            bytes: file.metadata()?.len(),
            open: Arc::new(files.lane().offload(OpenFile {
                file,
                _volume: volume,
            })),
            files,
            path,
        })
    }

    /// The length that the file had when it was opened.
    pub fn size(&self) -> u64 {
        self.bytes
    }

    /// Reads the next `len` bytes, or fewer at the end of the file.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be read, or if that takes 30 seconds.
    pub async fn next_chunk(&mut self, len: usize) -> Result<Vec<u8>, Error> {
        let open = self.open.clone();
        let failed = Error::io(self.path.clone());
        let mut chunk = Vec::with_capacity(self.bytes.min(len as u64) as usize);
        let read = move || {
            (&open.file)
                .take(len as u64)
                .read_to_end(&mut chunk)
                .map(|_| chunk)
        };
        self.files.run(BRIEF, || read().map_err(failed)).await
    }
}

impl Read for VolumeFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.open.file).read(buffer)
    }
}

impl Seek for VolumeFile {
    fn seek(&mut self, position: io::SeekFrom) -> io::Result<u64> {
        (&self.open.file).seek(position)
    }
}

impl fmt::Debug for VolumeFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("VolumeFile").finish_non_exhaustive()
    }
}

/// A file that is being stored, from [`Session::create`](crate::Session::create). It appears
/// when it is [finished](Self::finish), and dropping it before that leaves nothing behind.
///
/// ```
/// # #[tokio::main]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let state = tempfile::tempdir()?;
/// # let host = witling::Host::builder().state_dir(state.path()).build()?;
/// # let session = host.session("chat-17")?;
/// let mut file = session.create("/volume/tmp/notes.txt").await?;
/// for chunk in ["one ", "two"] {
///     file = file.append(chunk).await?;
/// }
/// assert_eq!(file.finish().await?, 7);
/// # Ok(())
/// # }
/// ```
#[must_use = "the file is not stored until it is finished"]
pub struct VolumeWriter {
    files: Arc<SessionFiles>,
    path: String,
    upload: Offloaded<Upload>,
}

impl VolumeWriter {
    pub(super) fn new(files: Arc<SessionFiles>, path: String, upload: Upload) -> Self {
        VolumeWriter {
            upload: files.lane().offload(upload),
            files,
            path,
        }
    }

    /// Adds `chunk` to the end of the file.
    ///
    /// # Errors
    ///
    /// Fails with [`Error::Io`] if the volume is full. The file is then abandoned.
    pub async fn append(self, chunk: impl AsRef<[u8]> + Send + 'static) -> Result<Self, Error> {
        let files = self.files.clone();
        let append = move || {
            let mut upload = self.upload.into_inner();
            upload
                .append(chunk.as_ref())
                .map_err(Error::io(&self.path))?;
            Ok(Self::new(self.files, self.path, upload))
        };
        files.run(BRIEF, append).await
    }

    /// Puts the file in its place, creating directories as needed, and gives its length.
    ///
    /// # Errors
    ///
    /// Fails with [`Error::Io`] if the volume is full, or if something is in the way.
    pub async fn finish(self) -> Result<u64, Error> {
        let finish = move || {
            self.upload
                .into_inner()
                .finish()
                .map_err(Error::io(self.path))
        };
        self.files.run(BULK, finish).await
    }
}

impl fmt::Debug for VolumeWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("VolumeWriter").field(&self.path).finish()
    }
}
