//! No archive's path leaves its folder, and what is read can be packed and read again.
#![no_main]

use std::io::Write;
use std::path::{Component, Path};

use witling_protocol::bundle::Bundle;

/// A name, a type and the contents. Checksums would stop a fuzzer's own headers.
type Entries<'a> = Vec<(&'a [u8], u8, &'a [u8])>;

libfuzzer_sys::fuzz_target!(|input: (Entries<'_>, &[u8])| {
    let required: Entries<'_> = vec![
        (b"subako-package.json", b'0', br#"{"abi":1,"name":"a"}"#),
        (b"module.wasm", b'0', b""),
    ];
    let mut tar = tar::Builder::new(Vec::new());
    for (name, type_, contents) in required.into_iter().chain(input.0) {
        let name = name
            .strip_prefix(b"A")
            .map_or(name.into(), |rest| [b"assets/", rest].concat());
        let mut header = tar::Header::new_gnu();
        header
            .as_old_mut()
            .name
            .iter_mut()
            .zip(name)
            .for_each(|(slot, byte)| *slot = byte);
        header.set_entry_type(tar::EntryType::new(type_));
        header.set_size(contents.len() as u64);
        header.set_cksum();
        tar.append(&header, contents).unwrap();
    }
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    gzip.write_all(&[tar.get_ref(), input.1].concat()).unwrap();

    if let Ok(bundle) = Bundle::from_archive(&gzip.finish().unwrap()) {
        let mut parts = bundle
            .files
            .keys()
            .flat_map(|path| Path::new(path).components());
        assert!(parts.all(|part| matches!(part, Component::Normal(_))));
        assert_eq!(
            Bundle::from_archive(&bundle.pack().unwrap()).unwrap().files,
            bundle.files
        );
    }
});
