//! Reads a JWT, and checks its signature and its claims.
//!
//! Only algorithms with a public key are known here, so neither `none` nor an HMAC can pass.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::OAuthConfig;

/// The issuer's clock may be this many seconds ahead of ours.
const SKEW: f64 = 60.0;
const MAX_SUBJECT: usize = 512;

/// Why a token is refused. None of these repeats any of it.
#[derive(Debug, thiserror::Error)]
pub(in crate::serve) enum Invalid {
    #[error("it is not a JWT that this server can read")]
    Malformed,
    #[error("it is from another issuer")]
    Issuer,
    #[error("it is for another audience")]
    Audience,
    #[error("it has expired")]
    Expired,
    #[error("it is not valid yet")]
    Early,
    #[error("no key of the issuer signed it")]
    Signature,
    #[error("the keys of the issuer cannot be fetched")]
    IssuerDown,
}

/// One key of a JWK set.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Key {
    kty: String,
    kid: Option<String>,
    alg: Option<String>,
    #[serde(rename = "use")]
    usage: Option<String>,
    crv: String,
    n: String,
    e: String,
    x: String,
    y: String,
}

pub(super) struct Jwt<'a> {
    header: Header,
    claims: Claims,
    signed: &'a str,
    signature: Vec<u8>,
}

#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: Option<String>,
    crit: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Claims {
    iss: String,
    sub: String,
    aud: Option<OneOrMany>,
    exp: f64,
    nbf: Option<f64>,
    scope: Option<OneOrMany>,
    /// Entra ID and Okta have this in place of `scope`.
    scp: Option<OneOrMany>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl OneOrMany {
    fn all(&self) -> &[String] {
        match self {
            OneOrMany::One(one) => std::slice::from_ref(one),
            OneOrMany::Many(many) => many,
        }
    }
}

impl<'a> Jwt<'a> {
    pub(super) fn parse(token: &'a str) -> Option<Self> {
        fn json<T: DeserializeOwned>(part: &str) -> Option<T> {
            serde_json::from_slice(&decode(part)?).ok()
        }
        let (signed, signature) = token.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        let jwt = Jwt {
            header: json(header)?,
            claims: json(claims)?,
            signed,
            signature: decode(signature)?,
        };
        // `crit` names extensions that a reader must understand, and we know none.
        (jwt.header.crit.is_none() && (1..=MAX_SUBJECT).contains(&jwt.claims.sub.len()))
            .then_some(jwt)
    }

    /// `now` is in seconds since 1970.
    pub(super) fn check_claims(&self, config: &OAuthConfig, now: f64) -> Result<(), Invalid> {
        let Claims {
            iss, aud, exp, nbf, ..
        } = &self.claims;
        if *iss != config.issuer {
            Err(Invalid::Issuer)
        } else if !aud
            .as_ref()
            .is_some_and(|aud| aud.all().contains(&config.audience))
        {
            Err(Invalid::Audience)
        } else if *exp <= now {
            Err(Invalid::Expired)
        } else if nbf.is_some_and(|nbf| nbf > now + SKEW) {
            Err(Invalid::Early)
        } else {
            Ok(())
        }
    }

    pub(super) fn subject(&self) -> &str {
        &self.claims.sub
    }

    pub(super) fn scopes(&self) -> Vec<&str> {
        let claims = self.claims.scope.iter().chain(&self.claims.scp);
        claims
            .flat_map(OneOrMany::all)
            .flat_map(|scopes| scopes.split(' '))
            .collect()
    }

    pub(super) fn is_signed_by(&self, key: &Key) -> bool {
        let Header { alg, kid, .. } = &self.header;
        (kid.is_none() || *kid == key.kid)
            && key.alg.as_ref().is_none_or(|own| own == alg)
            && key.usage.as_ref().is_none_or(|usage| usage == "sig")
            && self.verify(key).is_some()
    }

    fn verify(&self, key: &Key) -> Option<()> {
        let (message, signature) = (self.signed.as_bytes(), &self.signature[..]);
        let rsa = |parameters| {
            // Some issuers write the modulus with a leading zero, which ring refuses.
            let n = Vec::from_iter(decode(&key.n)?.into_iter().skip_while(|byte| *byte == 0));
            RsaPublicKeyComponents {
                n,
                e: decode(&key.e)?,
            }
            .verify(parameters, message, signature)
            .ok()
        };
        let curve = |algorithm: &'static dyn VerificationAlgorithm, point: Vec<u8>| {
            UnparsedPublicKey::new(algorithm, point)
                .verify(message, signature)
                .ok()
        };
        let uncompressed = || Some([vec![4], decode(&key.x)?, decode(&key.y)?].concat());
        match (&*self.header.alg, &*key.kty, &*key.crv) {
            ("RS256", "RSA", _) => rsa(&signature::RSA_PKCS1_2048_8192_SHA256),
            ("RS384", "RSA", _) => rsa(&signature::RSA_PKCS1_2048_8192_SHA384),
            ("RS512", "RSA", _) => rsa(&signature::RSA_PKCS1_2048_8192_SHA512),
            ("PS256", "RSA", _) => rsa(&signature::RSA_PSS_2048_8192_SHA256),
            ("PS384", "RSA", _) => rsa(&signature::RSA_PSS_2048_8192_SHA384),
            ("PS512", "RSA", _) => rsa(&signature::RSA_PSS_2048_8192_SHA512),
            ("ES256", "EC", "P-256") => curve(&signature::ECDSA_P256_SHA256_FIXED, uncompressed()?),
            ("ES384", "EC", "P-384") => curve(&signature::ECDSA_P384_SHA384_FIXED, uncompressed()?),
            ("EdDSA" | "Ed25519", "OKP", "Ed25519") => curve(&signature::ED25519, decode(&key.x)?),
            _ => None,
        }
    }
}

fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(text).ok()
}
