//! Serves a component's import of `fetch` with our own component.

use std::borrow::Cow;

use crate::compose::{componentize, compose};
use crate::{Error, Outline};

const FETCH: &[u8] = include_bytes!("../prebuilt/fetch.wasm");

pub(crate) fn plug(component: Cow<'_, [u8]>) -> Result<Cow<'_, [u8]>, Error> {
    let imports = Outline::read(&component)?.imports;
    let Some(import) = imports
        .iter()
        .find(|name| name.starts_with("witling:tool/fetch@"))
    else {
        return Ok(component);
    };
    let composed = compose(|graph| {
        let package = graph.add("package", component.into())?;
        let fetch = graph.add("fetch", componentize(FETCH)?)?;
        graph.plug(fetch, package, import).map_err(|_| {
            Error::encode(
                "its import `witling:tool/fetch` is not the one that `witling wit` prints",
            )
        })?;
        graph.export(package, |_| true)
    });
    composed.map(Cow::Owned)
}
