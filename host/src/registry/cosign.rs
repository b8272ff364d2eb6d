//! Finds and checks the signatures that `cosign sign --key` makes.
//!
//! cosign 3 attaches a bundle with a DSSE envelope to the manifest. Earlier versions put a "simple
//! signing" payload under the tag `sha256-HEX.sig`. The key is trusted as it is, so no log is asked.

use std::fs::File;
use std::io;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use webpki::RawPublicKeyEntity;
use witling_protocol::Size;

use super::layout::Manifest;
use super::{Failure, Repository, check_digest, digest_of};
use crate::util::read_limited;

const MAX_SIGNATURES: usize = 100;
const MAX_SIZE: Size = Size::kib(256);

pub(crate) struct PublicKey(SubjectPublicKeyInfoDer<'static>);

/// A payload and its signature, in base64. This is also how one is stored.
#[derive(Deserialize, Serialize)]
pub(crate) struct Signature {
    /// Only an envelope has this.
    payload_type: Option<String>,
    payload: String,
    signature: String,
}

impl PublicKey {
    /// This blocks.
    pub(crate) fn read(path: &Path) -> io::Result<Self> {
        let pem = read_limited(File::open(path)?, MAX_SIZE.bytes())?;
        let key =
            SubjectPublicKeyInfoDer::from_pem_slice(encoding_rs::UTF_8.decode(&pem).0.as_bytes())
                .ok();
        let key = key.filter(|key| RawPublicKeyEntity::try_from(key).is_ok());
        key.map(PublicKey).ok_or_else(|| {
            io::Error::other("it holds no public key in PEM; cosign.pub is such a file")
        })
    }

    pub(crate) fn fingerprint(&self) -> String {
        digest_of(&self.0)
    }

    /// Whether `signature` is this key's, and is of the manifest with `digest`.
    pub(crate) fn verifies(&self, signature: &Signature, digest: &str) -> bool {
        let (Ok(payload), Ok(bytes), Ok(key)) = (
            BASE64_STANDARD.decode(&signature.payload),
            BASE64_STANDARD.decode(&signature.signature),
            RawPublicKeyEntity::try_from(&self.0),
        ) else {
            return false;
        };
        let message = match &signature.payload_type {
            Some(kind) => [
                format!("DSSEv1 {} {kind} {} ", kind.len(), payload.len()).as_bytes(),
                &payload,
            ]
            .concat(),
            None => payload.clone(),
        };
        if !webpki::ALL_VERIFICATION_ALGS
            .iter()
            .any(|algorithm| key.verify_signature(*algorithm, &message, &bytes).is_ok())
        {
            return false;
        }
        let claim: Value = serde_json::from_slice(&payload).unwrap_or_default();
        let is_subject = |subject: &Value| {
            subject["digest"]["sha256"].as_str() == digest.strip_prefix("sha256:")
        };
        match signature.payload_type {
            // The same key may have attested other things of the manifest, such as a failed scan.
            Some(_) => {
                claim["predicateType"] == "https://sigstore.dev/cosign/sign/v1"
                    && claim["subject"]
                        .as_array()
                        .is_some_and(|all| all.iter().any(is_subject))
            }
            None => {
                claim["critical"]["type"] == "cosign container image signature"
                    && claim["critical"]["image"]["docker-manifest-digest"] == digest
            }
        }
    }
}

/// Finds a signature by `key` of the manifest with `digest`.
pub(crate) async fn find(
    repository: &mut Repository,
    digest: &str,
    key: &PublicKey,
) -> Result<Signature, Failure> {
    let tag = digest.replace(':', "-");
    let mut versions = vec![format!("{tag}.sig")];
    for index in [
        repository.referrers(digest).await?,
        repository.manifest(&tag).await?,
    ]
    .into_iter()
    .flatten()
    {
        // Others may attach things too, and what they get wrong must not hide a signature.
        let attached = Manifest::parse(&index)
            .unwrap_or_default()
            .manifests
            .into_iter()
            .map(|manifest| manifest.digest);
        versions.extend(
            attached
                .filter(|digest| check_digest(digest).is_ok())
                .take(MAX_SIGNATURES),
        );
    }
    let mut seen = 0;
    for version in versions {
        let Some(manifest) = repository.manifest(&version).await? else {
            continue;
        };
        for layer in Manifest::parse(&manifest).unwrap_or_default().layers {
            let simple = layer.annotations.get("dev.cosignproject.cosign/signature");
            let is_bundle = layer
                .media_type
                .starts_with("application/vnd.dev.sigstore.bundle");
            if !(is_bundle || simple.is_some())
                || layer.size > MAX_SIZE.bytes()
                || seen == MAX_SIGNATURES
            {
                continue;
            }
            seen += 1;
            let blob = match repository.blob(&layer, MAX_SIZE).await {
                Err(Failure::Refused(_)) => continue,
                blob => blob?,
            };
            let signature = match simple {
                Some(signature) => Some(Signature {
                    payload_type: None,
                    payload: BASE64_STANDARD.encode(blob),
                    signature: signature.clone(),
                }),
                None => in_bundle(&blob),
            };
            if let Some(signature) = signature.filter(|signature| key.verifies(signature, digest)) {
                return Ok(signature);
            }
        }
    }
    Err(Failure::Refused(match seen {
        0 => format!("it has no signature: nobody has signed {digest}"),
        _ => format!("no signature of {digest} is valid for the public key"),
    }))
}

fn in_bundle(bundle: &[u8]) -> Option<Signature> {
    let bundle: Value = serde_json::from_slice(bundle).ok()?;
    let envelope = &bundle["dsseEnvelope"];
    Some(Signature {
        payload_type: Some(envelope["payloadType"].as_str()?.into()),
        payload: envelope["payload"].as_str()?.into(),
        signature: envelope["signatures"][0]["sig"].as_str()?.into(),
    })
}
