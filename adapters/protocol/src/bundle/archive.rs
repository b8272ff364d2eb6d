//! Reads and writes a bundle that is a `.tar.gz`.

use std::io::{self, Read};
use std::path::{Component, Path};

use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;
use tar::{Archive, EntryType, Header};

use super::{
    Builder, Files, MANIFEST, MAX_PATH_BYTES, MAX_SIZE, REALM, SUBAKO_MANIFEST, admit, invalid,
    not_a_file, too_large,
};

/// Room for the headers of 10,000 assets, their folders, and the files in which
/// macOS keeps their attributes.
const MAX_HEADER_BYTES: u64 = 64 << 20;

/// Reads the files of a `.tar.gz`.
pub fn read(packed: &[u8]) -> io::Result<Builder> {
    if packed.len() > MAX_SIZE.bytes() {
        return Err(too_large());
    }
    let mut unpacked = MultiGzDecoder::new(packed).take(MAX_SIZE.bytes() as u64 + MAX_HEADER_BYTES);
    let entries = entries(&mut unpacked);
    if unpacked.limit() == 0 {
        return Err(too_large());
    }
    let entries = entries?;

    // `tar -czf x.tar.gz folder` puts everything one level down.
    let root_of = |path: &String| {
        let root = [SUBAKO_MANIFEST, MANIFEST, REALM]
            .into_iter()
            .find_map(|name| path.strip_suffix(name));
        root.map(String::from)
    };
    let roots = entries.iter().filter_map(|(path, _)| root_of(path));
    let roots = roots.filter(|root| root.is_empty() || root.find('/') == Some(root.len() - 1));
    let root = roots.min_by_key(String::len).unwrap_or_default();

    let mut files = Builder::default();
    for (path, bytes) in entries {
        if let Some(path) = path.strip_prefix(&root) {
            files.add(path.into(), bytes)?;
        }
    }
    Ok(files)
}

fn entries(unpacked: &mut impl Read) -> io::Result<Vec<(String, Vec<u8>)>> {
    let damaged = |error| invalid(format!("it is not a whole .tar.gz archive: {error}"));
    let (mut entries, mut total) = (Vec::new(), 0);
    for entry in Archive::new(&mut *unpacked).entries()? {
        let mut entry = entry.map_err(damaged)?;
        match entry.header().entry_type() {
            EntryType::Directory | EntryType::XGlobalHeader => continue,
            EntryType::Regular => {}
            _ => return Err(not_a_file(&normal(&entry.path()?)?)),
        }
        let path = normal(&entry.path()?)?;
        admit(&mut total, entry.size())?;
        let mut bytes = Vec::with_capacity(entry.size() as usize);
        entry.read_to_end(&mut bytes).map_err(damaged)?;
        entries.push((path, bytes));
    }
    // The checksum comes last.
    io::copy(unpacked, &mut io::sink()).map_err(damaged)?;
    Ok(entries)
}

fn normal(path: &Path) -> io::Result<String> {
    let refused = |why: &str| invalid(format!("{:.200}: {why}", path.to_string_lossy()));
    // An extended header can give a name of any length.
    if path.as_os_str().len() > 4 * MAX_PATH_BYTES {
        return Err(refused(&format!("a path may have {MAX_PATH_BYTES} bytes")));
    }
    let names = path.components().filter_map(|component| match component {
        Component::CurDir => None,
        Component::Normal(name) => Some(match name.to_str() {
            Some(name) if !name.contains('\0') => Ok(name),
            _ => Err(refused("the name is not UTF-8 text")),
        }),
        _ => Some(Err(refused("the path leads out of the bundle"))),
    });
    Ok(names.collect::<io::Result<Vec<_>>>()?.join("/"))
}

/// Writes `files` as a `.tar.gz`.
pub fn write(files: &Files) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (path, bytes) in files {
        let mut header = Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        archive.append_data(&mut header, path, &**bytes)?;
    }
    let packed = archive.into_inner()?.finish()?;
    if packed.len() > MAX_SIZE.bytes() {
        return Err(too_large());
    }
    Ok(packed)
}
