//! How a package is laid out in a registry. A module or a component follows the CNCF's layout for Wasm.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::digest_of;

pub(super) const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub(crate) const TITLE: &str = "org.opencontainers.image.title";
const WASM_CONFIG: &str = "application/vnd.wasm.config.v0+json";
const WASM: &str = "application/wasm";
const BUNDLE_CONFIG: &str = "application/vnd.witling.package.config.v1+json";
const BUNDLE: &str = "application/vnd.witling.package.v1.tar+gzip";
const CONTAINER_CONFIGS: [&str; 2] = [
    "application/vnd.oci.image.config.v1+json",
    "application/vnd.docker.container.image.v1+json",
];

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Descriptor {
    pub(super) media_type: String,
    pub(crate) digest: String,
    pub(super) size: usize,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) annotations: BTreeMap<String, String>,
}

/// A manifest, or an index of `manifests`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Manifest {
    config: Descriptor,
    pub(super) layers: Vec<Descriptor>,
    pub(super) manifests: Vec<Descriptor>,
}

impl Manifest {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, String> {
        serde_json::from_slice(bytes)
            .map_err(|error| format!("its manifest is not valid: {:.200}", error.to_string()))
    }
}

/// The layer that has the package.
pub(crate) fn layer_of(manifest: &[u8]) -> Result<Descriptor, String> {
    let Manifest {
        config,
        layers,
        manifests,
    } = Manifest::parse(manifest)?;
    // Layouts that came before the CNCF's have types that end in `+wasm`.
    let is_ours = |layer: &&Descriptor| {
        [WASM, BUNDLE].contains(&&*layer.media_type) || layer.media_type.ends_with("+wasm")
    };
    match (
        &Vec::from_iter(layers.iter().filter(is_ours))[..],
        &layers[..],
    ) {
        ([only], _) => Ok((*only).clone()),
        _ if !manifests.is_empty() => Err(
            "it is an index, such as a container image for several platforms, and not a package"
                .into(),
        ),
        ([], _) if CONTAINER_CONFIGS.contains(&&*config.media_type) => {
            Err("it is a container image, and not a package".into())
        }
        // `oras push` gives a file no type of its own unless it is told to.
        (_, [only]) => Ok(only.clone()),
        _ => Err(format!(
            "it has {} layers, and a package has one",
            layers.len()
        )),
    }
}

/// What is pushed. The same package always gives the same bytes.
pub(crate) struct Artifact {
    /// The configuration and the layer, each after its digest.
    pub(crate) blobs: [(String, Bytes); 2],
    pub(crate) manifest: Bytes,
}

impl Artifact {
    /// A component has the names of its imports and of its exports.
    pub(crate) fn of_wasm(
        name: &str,
        wasm: Bytes,
        component: Option<(&[String], &[String])>,
    ) -> Self {
        let mut config = json!({
            "created": "1970-01-01T00:00:00Z",
            "architecture": "wasm",
            "os": if component.is_some() { "wasip2" } else { "wasip1" },
            "layerDigests": [digest_of(&wasm)],
        });
        if let Some((imports, exports)) = component {
            config["component"] = json!({"imports": imports, "exports": exports});
        }
        Self::new((WASM_CONFIG, config), (WASM, wasm), format!("{name}.wasm"))
    }

    pub(crate) fn of_bundle(name: &str, archive: Bytes) -> Self {
        Self::new(
            (BUNDLE_CONFIG, json!({"name": name})),
            (BUNDLE, archive),
            format!("{name}.tar.gz"),
        )
    }

    fn new(
        (config_type, config): (&str, Value),
        (layer_type, layer): (&str, Bytes),
        file_name: String,
    ) -> Self {
        let config = Bytes::from(config.to_string());
        let describe = |media_type: &str, bytes: &[u8]| Descriptor {
            media_type: media_type.into(),
            digest: digest_of(bytes),
            size: bytes.len(),
            annotations: BTreeMap::new(),
        };
        let (of_config, mut of_layer) =
            (describe(config_type, &config), describe(layer_type, &layer));
        // `oras pull` saves only a layer that has a title.
        of_layer
            .annotations
            .insert(TITLE.into(), file_name.replace('/', "_"));
        let manifest = json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": of_config, "layers": [of_layer]});
        Artifact {
            blobs: [(of_config.digest, config), (of_layer.digest, layer)],
            manifest: manifest.to_string().into(),
        }
    }
}
