use crate::bindings::witling::tool::types::Content;

/// A value, with things for the model to see beside it. A tool that has only a
/// value returns just that.
#[derive(Debug)]
pub struct Answer<T> {
    /// The result.
    pub value: T,
    pub(crate) content: Vec<Content>,
}

impl<T> Answer<T> {
    /// One that shows nothing yet.
    pub fn new(value: T) -> Self {
        let content = Vec::new();
        Answer { value, content }
    }

    /// Adds text.
    pub fn text(self, text: impl Into<String>) -> Self {
        self.with(Content::Text(text.into()))
    }

    /// Adds the PNG, JPEG, GIF or WebP file at this path on the volume.
    pub fn image_file(self, path: impl Into<String>) -> Self {
        self.with(Content::ImageFile(path.into()))
    }

    /// Adds the bytes of such a file.
    pub fn image(self, bytes: impl Into<Vec<u8>>) -> Self {
        self.with(Content::Image(bytes.into()))
    }

    fn with(mut self, block: Content) -> Self {
        self.content.push(block);
        self
    }
}
