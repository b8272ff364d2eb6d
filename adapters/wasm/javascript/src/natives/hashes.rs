//! Digests and HMAC.

use hmac::SimpleHmac;
use hmac::digest::core_api::BlockSizeUser;
use hmac::digest::{Digest, FixedOutput, KeyInit};
use rquickjs::function::Func;
use rquickjs::{Class, Ctx, Object, Result};

use super::{Bytes, Opaque, with_bytes};

/// A digest or an HMAC of any algorithm.
trait Hash {
    fn update(&mut self, bytes: &[u8]);
    fn finish(&self) -> Vec<u8>;
}

impl<H: FixedOutput + Clone> Hash for H {
    fn update(&mut self, bytes: &[u8]) {
        hmac::digest::Update::update(self, bytes);
    }

    fn finish(&self) -> Vec<u8> {
        self.clone().finalize_fixed().to_vec()
    }
}

pub fn add_to(natives: &Object<'_>) -> Result<()> {
    natives.set("newHash", Func::from(new_hash))?;
    natives.set("updateHash", Func::from(update))?;
    natives.set("finishHash", Func::from(finish))
}

fn start<D: Digest + BlockSizeUser + FixedOutput + Clone + 'static>(
    key: Option<Vec<u8>>,
) -> Box<dyn Hash> {
    match key {
        Some(key) => {
            Box::new(SimpleHmac::<D>::new_from_slice(&key).expect("a key may have any length"))
        }
        None => Box::new(D::new()),
    }
}

fn new_hash<'js>(
    ctx: Ctx<'js>,
    algorithm: String,
    key: Option<Bytes<'js>>,
) -> Result<Option<Class<'js, Opaque>>> {
    let key = key.map(|key| with_bytes(&key, <[u8]>::to_vec));
    let hash = match &*algorithm {
        "md5" => start::<md5::Md5>(key),
        "sha1" => start::<sha1::Sha1>(key),
        "sha256" => start::<sha2::Sha256>(key),
        "sha384" => start::<sha2::Sha384>(key),
        "sha512" => start::<sha2::Sha512>(key),
        _ => return Ok(None),
    };
    Class::instance(ctx, Opaque::new(hash)).map(Some)
}

fn update(hash: Class<'_, Opaque>, bytes: Bytes<'_>) {
    let update = |hash: &mut Box<dyn Hash>| with_bytes(&bytes, |bytes| (**hash).update(bytes));
    hash.borrow().with(update);
}

fn finish<'js>(ctx: Ctx<'js>, hash: Class<'js, Opaque>) -> Result<Bytes<'js>> {
    let digest = hash
        .borrow()
        .with(|hash: &mut Box<dyn Hash>| (**hash).finish());
    Bytes::new_copy(ctx, digest.unwrap_or_default())
}
