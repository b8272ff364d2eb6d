//! Turns the images that a guest names into ones that a model can be shown.

mod prepare;
mod truncation;

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::context::CallContext;
use crate::storage::{BRIEF, Purpose, Volume, VolumePath};
use crate::types::{Content, Image, Limits, Reservation};
use crate::util::{read_limited, unblock_with};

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

    /// An image that cannot be shown becomes a line that says why. `memory` counts the blocks, and
    /// grows by the images that are made from them.
    pub(crate) async fn resolve(
        &self,
        blocks: Vec<Block>,
        context: &CallContext,
        memory: &mut Reservation,
    ) -> Vec<Content> {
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
                block => (block.what(), self.load(block, context, memory).await),
            };
            images += 1;
            content.push(match loaded {
                Ok(image) => Content::Image(image),
                Err(why) => Content::Text(format!("[{what} is not shown: {why}]")),
            });
        }
        content
    }

    /// Encodes `image` again, in at most `most` bytes. `memory` counts the work.
    pub(crate) async fn fit(
        &self,
        image: &Image,
        most: usize,
        mut memory: Reservation,
    ) -> Option<Image> {
        memory.grow(image.data.len()).ok()?;
        let bytes = image.data.clone();
        self.run(move || prepare::fit(&bytes, most, &mut memory))
            .await?
    }

    /// Gives nothing if a decoder panics.
    async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        unblock_with(&self.permits, || catch_unwind(AssertUnwindSafe(work)).ok()).await
    }

    /// An error is the reason that the model is given.
    async fn load(
        &self,
        block: Block,
        context: &CallContext,
        memory: &mut Reservation,
    ) -> Result<Image, String> {
        let counted = match &block {
            Block::Image(bytes) => bytes.len(),
            _ => 0,
        };
        let work = async {
            let mut working = Reservation::new(&context.host_memory);
            let bytes = match block {
                Block::ImageFile(path) => read(&path, context, &mut working).await?,
                Block::Image(bytes) => bytes,
                Block::Text(text) => text.into(),
            };
            Limits::IMAGE_SIZE
                .check("it is", bytes.len())
                .map_err(|error| error.to_string())?;
            let prepared = self
                .run(move || prepare::prepare(bytes, &mut working))
                .await;
            prepared.unwrap_or_else(|| Err("it cannot be decoded".into()))
        };
        let late = |_| "the call's time ran out";
        context.deadline.check().map_err(late)?;
        let image = context.deadline.bound(work).await.map_err(late)??;
        memory
            .grow(image.data.len().saturating_sub(counted))
            .map_err(|busy| busy.to_string())?;
        Ok(image)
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

async fn read(
    path: &str,
    context: &CallContext,
    memory: &mut Reservation,
) -> Result<Vec<u8>, String> {
    let place = VolumePath::parse(path).map_err(|error| error.to_string())?;
    if !place.area.is_granted(&context.grant) {
        return Err(format!("{} is not granted", place.area.mount()));
    }
    let limit = Limits::IMAGE_SIZE.bytes();
    memory.resize(limit).map_err(|busy| busy.to_string())?;
    let read = move |volume: Option<Arc<Volume>>| {
        let file = volume.ok_or(io::ErrorKind::NotFound)?.open(&place)?;
        read_limited(file, limit)
    };
    let read = match &context.session {
        Some(session) => {
            let read = session.with_volume(Purpose::Use, BRIEF, move |volume| Ok(read(volume)));
            read.await
                .map_err(|_| "the session's volume is not available")?
        }
        None => read(None),
    };
    let bytes = read.map_err(|error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => "there is no such file".into(),
        _ => error.to_string(),
    })?;
    _ = memory.resize(bytes.len());
    Ok(bytes)
}
