//! Writes witling tools in Rust. Build for `wasm32-wasip2`, as a `cdylib`.
//!
//! ```
//! use schemars::JsonSchema;
//! use serde::Deserialize;
//! use witling_sdk::{Result, bail, tool};
//!
//! #[derive(Deserialize, JsonSchema)]
//! struct Person {
//!     /// What to call them.
//!     name: String,
//! }
//!
//! /// Greets someone.
//! #[tool]
//! fn greet(person: Person) -> Result<String> {
//!     if person.name.is_empty() {
//!         bail!("the name is empty");
//!     }
//!     Ok(format!("Hello, {}!", person.name))
//! }
//!
//! witling_sdk::export!(greet);
//!
//! # fn main() {
//! assert_eq!(greet(Person { name: "you".into() }).unwrap(), "Hello, you!");
//! # }
//! ```
//!
//! The doc comments and the types become the tool's description and schemas. Files
//! are `std::fs`, with absolute paths. A panic is a crash, whose report has the
//! panic's message. A tool stays an ordinary function, so `cargo test` can call it
//! natively, with [`testing`] in place of the host.

mod answer;
mod arguments;
mod error;
pub mod fetch;
pub mod gateway;
pub mod log;
#[doc(hidden)]
pub mod private;
#[cfg(not(target_family = "wasm"))]
pub mod testing;

pub use answer::Answer;
pub use error::{Error, Result};
pub use witling_sdk_macros::tool;

/// The WIT, as generated.
#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        world: "tools",
        pub_export_macro: true,
        export_macro_name: "export_world",
        default_bindings_module: "witling_sdk::bindings",
    });
}

#[cfg(target_family = "wasm")]
mod host {
    pub use crate::bindings::witling::tool::{
        catalog::tools, dispatch::call, fetch::fetch, log::log,
    };
}
#[cfg(not(target_family = "wasm"))]
use testing::host;

/// Offers these [`tool`]s. A package does this once.
#[macro_export]
macro_rules! export {
    ($($tool:ty),* $(,)?) => {
        const _: () = {
            struct Package;

            impl $crate::private::Package for Package {
                const TOOLS: &[fn() -> $crate::private::Entry] = &[$(<$tool>::entry),*];
            }

            #[allow(dead_code)]
            type Exports = $crate::private::Exports<Package>;
            // A native linker would refuse the exports' names.
            #[cfg(target_family = "wasm")]
            $crate::bindings::export_world!(Exports with_types_in $crate::bindings);
        };
    };
}
