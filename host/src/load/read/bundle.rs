//! Reads a bundle that is a folder. Whatever else is in there is not opened.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use witling_protocol::bundle::{
    ASSETS, Builder, Bundle, MANIFEST, MAX_ASSETS, MODULE, admit, is_litter, not_a_file, too_large,
};

pub(super) fn read_folder(root: &Path) -> io::Result<Bundle> {
    let mut files = Builder::default();
    let mut total = 0;
    let mut dirs = 0;
    let mut pending: Vec<String> = [ASSETS, MODULE, MANIFEST].map(String::from).into();
    while let Some(path) = pending.pop() {
        let whole = root.join(&path);
        let named = |error: io::Error| io::Error::new(error.kind(), format!("{path}: {error}"));
        let metadata = match whole.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            metadata => metadata.map_err(named)?,
        };
        if metadata.is_file() {
            admit(&mut total, metadata.len())?;
            let mut bytes = Vec::with_capacity(metadata.len() as usize);
            let read = |file: File| file.take(metadata.len()).read_to_end(&mut bytes);
            File::open(whole).and_then(read).map_err(named)?;
            files.add(path, bytes)?;
        } else if metadata.is_dir() {
            dirs += 1;
            for entry in fs::read_dir(whole).map_err(named)? {
                let name = entry?.file_name().into_string().map_err(|name| {
                    let message = format!("{path}/{}: the name is not UTF-8", name.display());
                    io::Error::new(io::ErrorKind::InvalidData, message)
                })?;
                if !is_litter(&name) {
                    pending.push(format!("{path}/{name}"));
                }
            }
            // Empty folders are dropped, so no other limit would stop a flood of them.
            if dirs > 2 * MAX_ASSETS {
                return Err(too_large());
            }
        } else {
            return Err(not_a_file(&path));
        }
    }
    files.finish()
}
