//! Turns the images that a guest names into ones that a model can be shown.

mod prepare;

use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::context::CallContext;
use crate::storage::{Purpose, Volume, VolumePath};
use crate::types::{Content, Image, Limits};
use crate::util::{read_limited, unblock};

/// A decoded image can take hundreds of megabytes, so few are decoded at once.
const DECODING_AT_ONCE: usize = 2;

/// Decodes the images of all of a host's calls.
pub(crate) struct Decoder {
    permits: Arc<Semaphore>,
}

/// A block of content, as the guest gave it.
pub(crate) enum Block {
    Text(String),
    ImageFile(String),
    Image(Vec<u8>),
}

impl Decoder {
    pub(super) fn new() -> Self {
        Decoder {
            permits: Arc::new(Semaphore::new(DECODING_AT_ONCE)),
        }
    }

    /// An image that cannot be shown becomes a line that says why.
    pub(crate) async fn resolve(&self, blocks: Vec<Block>, context: &CallContext) -> Vec<Content> {
        let mut content = Vec::with_capacity(blocks.len());
        let mut images = 0;
        for block in blocks {
            let (what, loaded) = match block {
                Block::Text(text) => {
                    content.push(Content::Text(text));
                    continue;
                }
                block if images >= Limits::IMAGES => (
                    block.what(),
                    Err(format!("a result shows {} images at most", Limits::IMAGES)),
                ),
                block => (block.what(), self.load(block, context).await),
            };
            images += 1;
            content.push(match loaded {
                Ok(image) => Content::Image(image),
                Err(why) => Content::Text(format!("[{what} is not shown: {why}]")),
            });
        }
        content
    }

    /// An error is the reason that the model is given.
    async fn load(&self, block: Block, context: &CallContext) -> Result<Image, String> {
        let work = async {
            let bytes = match block {
                Block::ImageFile(path) => read(&path, context).await?,
                Block::Image(bytes) => bytes,
                Block::Text(text) => text.into(),
            };
            Limits::IMAGE_SIZE
                .check("it is", bytes.len())
                .map_err(|error| error.to_string())?;
            let permit = self.permits.clone().acquire_owned().await;
            unblock(move || {
                // The work cannot be cancelled, so the permit stays with it.
                let _permit = permit;
                let prepared = std::panic::catch_unwind(|| prepare::prepare(bytes));
                prepared.unwrap_or_else(|_| Err("it cannot be decoded".into()))
            })
            .await
        };
        let late = |_| "the call's time ran out";
        context.deadline.check().map_err(late)?;
        context.deadline.bound(work).await.map_err(late)?
    }
}

impl Block {
    fn what(&self) -> String {
        match self {
            Block::ImageFile(path) => format!("the image {path}"),
            _ => "an image".into(),
        }
    }
}

async fn read(path: &str, context: &CallContext) -> Result<Vec<u8>, String> {
    let place = VolumePath::parse(path).map_err(|error| error.to_string())?;
    if !place.area.is_granted(&context.grant) {
        return Err(format!("{} is not granted", place.area.mount()));
    }
    let volume = match &context.session {
        Some(session) => session.enter(Purpose::Use).await.ok().flatten(),
        None => None,
    };
    let read = move |volume: Option<Arc<Volume>>| {
        let file = volume.ok_or(std::io::ErrorKind::NotFound)?.open(&place)?;
        read_limited(file, Limits::IMAGE_SIZE.bytes())
    };
    unblock(move || read(volume))
        .await
        .map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => "there is no such file".into(),
            _ => error.to_string(),
        })
}
