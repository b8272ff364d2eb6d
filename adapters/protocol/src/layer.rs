//! What the bundler makes of a source package, and the JavaScript engine takes.
//!
//! A package is two layers: its libraries, and then its own files. The host takes a snapshot of
//! the engine after each, so an edit does not compile or start the libraries again. The host
//! itself passes a layer on without reading it.

use serde::{Deserialize, Serialize};

/// Modules, and the order in which to run them.
#[derive(Default, Serialize, Deserialize)]
pub struct Layer {
    /// The modules that earlier layers do not have.
    pub modules: Vec<Module>,
    /// The modules to import, in order, after those of earlier layers.
    pub steps: Vec<String>,
    /// In the last layer, the JSON of what is known about the exports of its last step.
    pub signatures: Option<String>,
}

/// One file, as JavaScript.
#[derive(Serialize, Deserialize)]
pub struct Module {
    /// The file's path within the package.
    pub name: String,
    /// Whether it is CommonJS, and not an ES module.
    pub is_common_js: bool,
    /// The JavaScript.
    pub code: String,
    /// As in [`stack`](crate::stack).
    pub positions: Vec<u32>,
    /// All that it imports or requires by a literal name.
    pub imports: Vec<Import>,
}

/// One use of another module.
#[derive(Serialize, Deserialize)]
pub struct Import {
    /// The name as the source has it.
    pub specifier: String,
    /// The line that has it, from 1.
    pub line: u32,
    /// Whether it is a statement, and not a call of `import` or `require`.
    pub is_static: bool,
    /// The exports that are taken, unless the importer gets them all.
    pub names: Option<Vec<String>>,
    /// The module's name, or what to throw if the import is reached.
    pub target: Result<String, String>,
}
