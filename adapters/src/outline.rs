//! What a module or component says about itself.

use std::borrow::Cow;

use sha2::{Digest, Sha256};
use wasm_encoder::CustomSection;
use wasmparser::{Parser, Payload};
use witling_protocol::Count;

use crate::{Abi, Error, limits};

/// The custom section that holds a [`Provenance`], as `ABI sha256:HEX`.
const ORIGIN: &str = "witling:origin";

/// An outline is read before its file is validated, so it bounds its own size. No valid
/// module has more names than this.
const MAX_NAMES: usize = 1_000_000;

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
    /// Whether a core module has a start function, or exports `_initialize`.
    #[doc(hidden)]
    pub has_startup: bool,
    pub(crate) is_component: bool,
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
        let mut outline = Self::parse(wasm).map_err(Error::invalid)?;
        if outline.names() > MAX_NAMES {
            let limit = Count(MAX_NAMES);
            let message =
                format!("the file has more than the limit of {limit} imports and exports");
            return Err(Error::TooLarge(message));
        }
        outline.has_startup |= outline.exports.iter().any(|name| name == "_initialize");
        outline.is_component = Parser::is_component(wasm);
        Ok(outline)
    }

    fn names(&self) -> usize {
        self.imports.len() + self.exports.len()
    }

    fn parse(wasm: &[u8]) -> wasmparser::Result<Self> {
        let mut outline = Outline::default();
        let mut depth = 0;
        for payload in Parser::new(0).parse_all(wasm) {
            // One name too many is kept, which tells `read` to refuse the file.
            let room = (MAX_NAMES + 1).saturating_sub(outline.names());
            match payload? {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                Payload::CustomSection(section) if section.name() == ORIGIN => {
                    outline
                        .adapted_from
                        .extend(Provenance::parse(section.data()));
                }
                Payload::CustomSection(section) if section.name() == "package-docs" => {
                    outline.docs = Some(section.data().into());
                }
                _ if depth > 1 => {}
                Payload::StartSection { .. } => outline.has_startup = true,
                Payload::ImportSection(section) => {
                    for import in section.into_imports().take(room) {
                        let import = import?;
                        let name = format!("{}.{}", import.module, import.name);
                        outline.imports.push(name);
                    }
                }
                Payload::ExportSection(section) => {
                    for export in section.into_iter().take(room) {
                        outline.exports.push(export?.name.into());
                    }
                }
                Payload::ComponentImportSection(section) => {
                    for import in section.into_iter().take(room) {
                        outline.imports.push(import?.name.name.into());
                    }
                }
                Payload::ComponentExportSection(section) => {
                    for export in section.into_iter().take(room) {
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
        CustomSection {
            name: ORIGIN.into(),
            data: Cow::Owned(text.into_bytes()),
        }
    }

    fn parse(data: &[u8]) -> Option<Self> {
        let (abi, digest) = str::from_utf8(data).ok()?.split_once(' ')?;
        Some(Provenance {
            abi: abi.parse().ok()?,
            digest: digest.into(),
        })
    }
}
