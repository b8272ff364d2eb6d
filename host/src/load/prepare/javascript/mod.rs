//! Builds a source package into a snapshot of the JavaScript engine.
//!
//! The host parses no JavaScript. `bundle` has a guest gather the package's files, and turn them
//! into two layers: its libraries and its own code. `snapshot` gives each layer to the engine,
//! and keeps the engine's memory. Both snapshots go to the cache, so an edit starts from the first.

mod bundle;
mod snapshot;

use std::sync::Arc;

use witling_adapters::javascript;
use witling_protocol::bundle::{self as format, Bundle};

use super::built::{Built, Language};
use super::engines::BuildContext;
use crate::engine::Weight;
use crate::load::read::{self, Project};
use crate::types::Error;
use crate::util::unblock;
pub(super) use bundle::link_sources;
use snapshot::Stage;

/// Gives the package, its bundle with the source added, and the hash of that.
pub(super) async fn prepare(
    cx: BuildContext<'_>,
    bundle: Bundle,
    project: Project,
) -> Result<(Built, Bundle, String), Error> {
    let gather = bundle::gather(cx, bundle, project);
    let ((bundle, bundled), engine) = tokio::try_join!(gather, cx.javascript())?;

    let storage = cx.compiler.runtime.storage.clone();
    let (bundle, bundled, hashes, stored) = unblock(move || {
        let hashes = [
            format::sha256(&bundle.files),
            read::sha256(&bundled.libraries),
            read::sha256(&bundled.own_code),
        ];
        // The package's code may read its assets as it starts.
        let stored =
            (bundle.assets() > 0).then(|| super::store(&storage, &hashes[0], &bundle.files));
        (bundle, bundled, hashes, stored)
    })
    .await;
    // The layers also have what the files do not, such as why an import failed.
    let whole_sha256 = hashes.join(" ");
    let [sha256, libraries_sha256, _] = hashes;
    let stored = stored.transpose()?.map(Arc::new);

    let stage = |sha256, layer, assets| Stage {
        cx,
        engine,
        main: &bundle.manifest.main,
        sha256,
        layer,
        assets,
    };
    let libraries = stage(&libraries_sha256, &bundled.libraries, None);
    let own = stage(&whole_sha256, &bundled.own_code, stored.clone());
    let initial = cx.initial_heap("javascript", javascript::initial, Weight::JAVASCRIPT);
    let base = async {
        cx.heap(&libraries.build(initial).await?, Weight::JAVASCRIPT)
            .await
    };
    let saved = own.build(Box::pin(base)).await?;

    let built = Built {
        language: Language::JavaScript,
        heap: cx.heap(&saved, Weight::JAVASCRIPT).await?,
        warnings: [bundled.warnings, saved.warnings.clone()].concat(),
        saved,
        uses_files: bundled.uses_files,
        uses_gateway: bundled.uses_gateway,
        uses_network: bundled.uses_network,
        stored,
    };
    Ok((built, bundle, sha256))
}
