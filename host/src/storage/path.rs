//! Paths on a volume.

use std::io;
use std::path::{Component, Path, PathBuf};

use cap_primitives::fs::Metadata;

use crate::policy::Grant;
use crate::types::VolumeEntry;

/// One of the two directories of a volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Area {
    Tmp,
    Data,
}

impl Area {
    pub(crate) const ALL: [Area; 2] = [Area::Data, Area::Tmp];

    /// Where a guest finds it.
    pub(crate) fn mount(self) -> &'static str {
        match self {
            Area::Tmp => "/volume/tmp",
            Area::Data => "/volume/data",
        }
    }

    pub(crate) fn is_granted(self, grant: &Grant) -> bool {
        self == Area::Tmp || grant.allows_data()
    }

    pub(super) fn dir_name(self) -> &'static str {
        &self.mount()["/volume/".len()..]
    }
}

/// A path on a volume, as a guest would write it.
pub(crate) struct VolumePath {
    pub(crate) area: Area,
    /// Relative to the area, and empty for the area itself.
    pub(crate) path: PathBuf,
}

impl VolumePath {
    pub(crate) fn parse(text: &str) -> io::Result<Self> {
        let invalid = |message| io::Error::new(io::ErrorKind::InvalidInput, message);
        let in_area = |area: Area| Some((area, Path::new(text).strip_prefix(area.mount()).ok()?));
        let (area, rest) = Area::ALL
            .into_iter()
            .find_map(in_area)
            .ok_or_else(|| invalid("the path is not under /volume/tmp or /volume/data"))?;
        let mut path = PathBuf::new();
        for component in rest.components() {
            match component {
                Component::ParentDir if !path.pop() => {
                    return Err(invalid("the path leads out of its area"));
                }
                Component::Normal(name) => path.push(name),
                _ => {}
            }
        }
        Ok(VolumePath { area, path })
    }

    pub(crate) fn root(area: Area) -> Self {
        let path = PathBuf::new();
        VolumePath { area, path }
    }

    pub(crate) fn is_root(&self) -> bool {
        self.path.as_os_str().is_empty()
    }

    pub(super) fn entry(&self, metadata: &Metadata) -> io::Result<VolumeEntry> {
        let path = format!("{}/{}", self.area.mount(), self.path.display());
        Ok(VolumeEntry {
            path: path.trim_end_matches('/').into(),
            bytes: (!metadata.is_dir()).then(|| metadata.len()),
            modified: metadata.modified()?.into_std(),
        })
    }

    /// The path in a form that can be opened even if it is the area's.
    pub(super) fn openable(&self) -> PathBuf {
        Path::new(".").join(&self.path)
    }
}
