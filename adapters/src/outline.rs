//! What a module or component says about itself.

use std::borrow::Cow;

use sha2::{Digest, Sha256};
use wasm_encoder::CustomSection;
use wasmparser::{Parser, Payload};

use crate::{Abi, Error, limits};

/// The custom section that holds a [`Provenance`], as `ABI sha256:HEX`.
const ORIGIN: &str = "witling:origin";

/// The names that a module or component imports and exports.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Outline {
    /// A core module's are written `module.name`.
    pub imports: Vec<String>,
    /// In the order of the file.
    pub exports: Vec<String>,
    /// One for each adapted module in a component.
    pub adapted_from: Vec<Provenance>,
    /// The last `package-docs` section, in which wasm-tools keeps WIT's comments.
    #[doc(hidden)]
    pub docs: Option<Vec<u8>>,
}

/// The module that a component was adapted from, by the component's own account.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Provenance {
    /// The convention that it was adapted as.
    pub abi: Abi,
    /// `sha256:` and the hash of the module in hexadecimal.
    pub digest: String,
}

impl Outline {
    /// Reads the outline, without validating any code.
    pub fn read(wasm: &[u8]) -> Result<Self, Error> {
        limits::check_file(wasm)?;
        Self::parse(wasm).map_err(Error::invalid)
    }

    fn parse(wasm: &[u8]) -> wasmparser::Result<Self> {
        let mut outline = Outline::default();
        let mut depth = 0;
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                Payload::CustomSection(section) if section.name() == ORIGIN => {
                    outline.adapted_from.extend(Provenance::parse(section.data()));
                }
                Payload::CustomSection(section) if section.name() == "package-docs" => {
                    outline.docs = Some(section.data().into());
                }
                _ if depth > 1 => {}
                Payload::ImportSection(section) => {
                    for import in section.into_imports() {
                        let import = import?;
                        let name = format!("{}.{}", import.module, import.name);
                        outline.imports.push(name);
                    }
                }
                Payload::ExportSection(section) => {
                    for export in section {
                        outline.exports.push(export?.name.into());
                    }
                }
                Payload::ComponentImportSection(section) => {
                    for import in section {
                        outline.imports.push(import?.name.name.into());
                    }
                }
                Payload::ComponentExportSection(section) => {
                    for export in section {
                        outline.exports.push(export?.name.name.into());
                    }
                }
                _ => {}
            }
        }
        Ok(outline)
    }
}

impl Provenance {
    pub(crate) fn section(abi: Abi, module: &[u8]) -> CustomSection<'static> {
        let text = format!("{abi} sha256:{:x}", Sha256::digest(module));
        CustomSection { name: ORIGIN.into(), data: Cow::Owned(text.into_bytes()) }
    }

    fn parse(data: &[u8]) -> Option<Self> {
        let (abi, digest) = str::from_utf8(data).ok()?.split_once(' ')?;
        Some(Provenance { abi: abi.parse().ok()?, digest: digest.into() })
    }
}
