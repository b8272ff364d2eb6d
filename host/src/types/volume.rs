//! What is known of a session's files.

use std::time::SystemTime;

/// A file or directory on a volume.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VolumeEntry {
    /// Its whole path.
    pub path: String,
    /// The length of a file. A directory has none.
    pub bytes: Option<u64>,
    /// When it last changed.
    pub modified: SystemTime,
}

/// How much a session holds, and since when it has been idle.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SessionUsage {
    /// What counts against the quota: each file's length, and 4096 bytes for each
    /// file and directory.
    pub bytes: u64,
    /// When a call or a transfer last started or ended.
    pub last_used: SystemTime,
}
