//! Turns the images that a guest names into ones that a model can be shown.

mod prepare;

use std::fmt;
use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::scope::Scope;
use crate::storage::{Place, Visit, Volume};
use crate::threads::unblock;
use crate::{Content, limits};

/// A decoded image can take hundreds of megabytes, so few are at any time.
static DECODING: Semaphore = Semaphore::const_new(2);

/// A picture, upright and at most 2000 pixels on its long edge.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// `image/png`, `image/jpeg`, `image/gif` or `image/webp`.
    pub mime_type: &'static str,
    /// In pixels.
    pub width: u32,
    /// In pixels.
    pub height: u32,
    /// The encoded file.
    pub data: Vec<u8>,
}

/// A block of content, as the guest gave it.
pub(crate) enum Block {
    Text(String),
    ImageFile(String),
    Image(Vec<u8>),
}

/// An image that cannot be shown becomes a line that says why.
pub(crate) async fn resolve(blocks: Vec<Block>, scope: &Scope) -> Vec<Content> {
    let (mut content, mut images) = (Vec::with_capacity(blocks.len()), 0);
    for block in blocks {
        let (what, loaded) = match block {
            Block::Text(text) => {
                content.push(Content::Text(text));
                continue;
            }
            block if images >= limits::IMAGES => {
                (block.what(), Err("a result shows 20 images at most".into()))
            }
            block => (block.what(), load(block, scope).await),
        };
        images += 1;
        content.push(match loaded {
            Ok(image) => Content::Image(image),
            Err(why) => Content::Text(format!("[{what} is not shown: {why}]")),
        });
    }
    content
}

impl Block {
    fn what(&self) -> String {
        match self {
            Block::ImageFile(path) => format!("the image {path}"),
            _ => "an image".into(),
        }
    }
}

async fn load(block: Block, scope: &Scope) -> Result<Image, String> {
    let work = async {
        let bytes = match block {
            Block::ImageFile(path) => read(&path, scope).await?,
            Block::Image(bytes) => bytes,
            Block::Text(text) => text.into(),
        };
        if bytes.len() > limits::IMAGE_BYTES {
            return Err("it is larger than the limit of 10 MiB".into());
        }
        let permit = DECODING.acquire().await;
        unblock(move || {
            // The work cannot be cancelled, so the permit stays with it.
            let _permit = permit;
            let prepared = std::panic::catch_unwind(|| prepare::prepare(bytes));
            prepared.unwrap_or_else(|_| Err("it cannot be decoded".into()))
        })
        .await
    };
    let late = |_| "the call's time ran out";
    scope.deadline.check().map_err(late)?;
    scope.deadline.bound(work).await.map_err(late)?
}

async fn read(path: &str, scope: &Scope) -> Result<Vec<u8>, String> {
    let place = Place::parse(path).map_err(|error| error.to_string())?;
    if !scope.grant.allows_area(place.area) {
        return Err(format!("{} is not granted", place.area.mount()));
    }
    let volume = match &scope.session {
        Some(session) => session.enter(Visit::Use).await.ok().flatten(),
        None => None,
    };
    let read = move |volume: Option<Arc<Volume>>| {
        let file = volume.ok_or(std::io::ErrorKind::NotFound)?.open(&place)?;
        limits::read(file, limits::IMAGE_BYTES)
    };
    unblock(move || read(volume)).await.map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => "there is no such file".into(),
        _ => error.to_string(),
    })
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Image { width, height, .. } = self;
        write!(f, "Image({}, {width}x{height})", self.mime_type)
    }
}
