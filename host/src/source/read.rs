//! Tells what a source is, and reads it.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use witling_adapters::MAX_MODULE_BYTES;

use super::code::Container;
use super::{Code, Location, Source};
use crate::bundle::{self, Bundle};
use crate::realm::{self, Realm};
use crate::{Abi, Error, limits};

/// The parser holds all of its syntax tree, which can be 80 times this.
const MAX_TEXT_BYTES: usize = 4 << 20;

impl Source {
    /// This blocks.
    pub(crate) fn read(&self) -> Result<Code<'_>, Error> {
        match &self.location {
            Location::Path(dir) if dir.is_dir() => self.read_folder(dir),
            Location::Path(path) => self.read_file(path),
            Location::Bytes(bytes) => self.read_bytes(Cow::Borrowed(bytes), ""),
        }
    }

    fn read_folder(&self, dir: &Path) -> Result<Code<'_>, Error> {
        if Realm::is_at(dir) {
            self.read_realm(dir)
        } else if dir.join(bundle::MANIFEST).exists() {
            self.unbundle(Bundle::from_folder(dir))
        } else {
            Err(self.error("subako-package.json is missing, and so is a realm's realm.yml"))
        }
    }

    fn read_file(&self, path: &Path) -> Result<Code<'_>, Error> {
        let file = File::open(path).map_err(Error::io(path))?;
        if path.extension().is_some_and(|end| end == "js" || end == "ts") {
            let remedy = "source runs as part of a realm; name the folder that has realm.yml";
            return Err(self.error(remedy));
        }
        let bytes = limits::read(file, MAX_MODULE_BYTES).map_err(Error::io(path))?;
        self.read_bytes(bytes.into(), &path.file_stem().unwrap_or_default().to_string_lossy())
    }

    fn read_bytes<'a>(&'a self, bytes: Cow<'a, [u8]>, stem: &str) -> Result<Code<'a>, Error> {
        if Bundle::is_archive(&bytes) {
            return self.unbundle(Bundle::from_archive(&bytes));
        }
        if bytes.starts_with(b"PK\x03\x04") || bytes.get(257..262) == Some(b"ustar") {
            let remedy = "a bundle must be a folder or a .tar.gz; `witling pack` makes one";
            return Err(self.error(remedy));
        }
        let wasm = self.assemble(bytes)?;
        let probed = Abi::probe(&wasm).map_err(|error| self.error(error))?;
        Ok(Code {
            source: self,
            name: self.name.as_deref().unwrap_or(stem).into(),
            abi: self.abi.unwrap_or(probed),
            sha256: format!("{:x}", Sha256::digest(&wasm)),
            container: Container::None,
            wasm,
        })
    }

    fn unbundle(&self, bundle: io::Result<Bundle>) -> Result<Code<'_>, Error> {
        let bundle = bundle.map_err(|error| self.error(error))?;
        let wasm = self.assemble(bundle.module().into())?.into_owned();
        let probed = match Abi::probe(&wasm) {
            Ok(Abi::Command) => Abi::Subako,
            Ok(abi) => abi,
            Err(error) => return Err(self.error(format!("{}: {error}", bundle::MODULE))),
        };
        Ok(Code {
            source: self,
            name: self.name.as_ref().unwrap_or(&bundle.manifest.name).clone(),
            abi: self.abi.unwrap_or(probed),
            sha256: bundle::sha256(&bundle.files),
            container: Container::Bundle(bundle),
            wasm: wasm.into(),
        })
    }

    fn read_realm(&self, dir: &Path) -> Result<Code<'_>, Error> {
        let realm = Realm::read(dir).map_err(|error| self.error(error))?;
        let (abi, wasm) = match (realm.module(), self.abi) {
            (Some(module), abi) => {
                let wasm = self.assemble(module.into())?.into_owned();
                let probed = Abi::probe(&wasm)
                    .map_err(|error| self.error(format!("{}: {error}", realm::MODULE)))?;
                (abi.unwrap_or(probed), wasm)
            }
            (None, None | Some(Abi::Script)) => (Abi::Script, Vec::new()),
            (None, Some(abi)) => {
                return Err(
                    self.error(format!("its handlers are source, and cannot run as a {abi}"))
                );
            }
        };
        Ok(Code {
            source: self,
            name: self.name.as_ref().unwrap_or(&realm.name).clone(),
            abi,
            sha256: bundle::sha256(&realm.files),
            container: Container::Realm(realm),
            wasm: wasm.into(),
        })
    }

    /// Turns the text format into binary, and leaves anything else alone.
    fn assemble<'a>(&self, bytes: Cow<'a, [u8]>) -> Result<Cow<'a, [u8]>, Error> {
        if bytes.first().is_none_or(|&byte| byte == 0) {
            return Ok(bytes);
        }
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        if wat::Detect::from_bytes(&*text) != wat::Detect::WasmText {
            return Ok(bytes);
        }
        if text.len() > MAX_TEXT_BYTES {
            return Err(self.error("the text is larger than the limit of 4 MiB"));
        }
        let path = PathBuf::from(self.to_string());
        let wasm = wat::Parser::new().parse_str(Some(&path), text);
        wasm.map(Cow::Owned).map_err(|error| self.error(error))
    }
}
