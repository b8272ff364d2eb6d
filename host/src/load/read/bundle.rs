//! Reads a bundle that is a folder. Whatever else is in there is not opened.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use witling_protocol::bundle::{
    ASSETS, Builder, Bundle, MANIFEST, MAX_ASSETS, MODULE, SUBAKO_MANIFEST, admit, is_litter,
    not_a_file, too_large,
};

use crate::load::footprint::Footprint;

/// Reads all but a bundle's source. `footprint` gets the module, if it has a name of its own.
pub(super) fn read_folder(root: &Path, footprint: &Footprint) -> io::Result<Bundle> {
    let mut files = Builder::default();
    let mut total = 0;
    let name = if root.join(SUBAKO_MANIFEST).exists() {
        SUBAKO_MANIFEST
    } else {
        MANIFEST
    };
    add_tree(root, name, &mut files, &mut total)?;
    let (_, manifest) = files.manifest()?;
    let main = &manifest.main;
    if !manifest.is_source() && !main.starts_with(&format!("{ASSETS}/")) {
        if main != MODULE {
            footprint.look_at(&root.join(main));
        }
        let mut folders = Path::new(main)
            .ancestors()
            .skip(1)
            .filter(|dir| *dir != Path::new(""));
        if let Some(link) = folders.find(|dir| root.join(dir).is_symlink()) {
            return Err(not_a_file(&link.to_string_lossy()));
        }
        add_tree(root, main, &mut files, &mut total)?;
    }
    add_tree(root, ASSETS, &mut files, &mut total)?;
    files.finish()
}

/// Adds the file at `top`, or all the files in the folder there.
fn add_tree(root: &Path, top: &str, files: &mut Builder, total: &mut u64) -> io::Result<()> {
    let mut dirs = 0;
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        let whole = root.join(&path);
        let named = |error: io::Error| io::Error::new(error.kind(), format!("{path}: {error}"));
        let metadata = match whole.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            metadata => metadata.map_err(named)?,
        };
        if metadata.is_file() {
            admit(total, metadata.len())?;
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
    Ok(())
}
