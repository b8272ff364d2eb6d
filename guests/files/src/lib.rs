//! The built-in package `files`. Every answer is small enough for a model's
//! context, and says how to get the rest.

mod browse;
mod change;
mod errors;
mod page;
mod search;
mod text;

use serde::Serialize;

witling_sdk::export!(
    browse::list,
    page::read,
    search::search,
    change::write,
    change::edit,
    change::delete,
    page::view_image,
);

/// A server saves a larger answer to a file, which the model would then have to read.
const USUAL_RESULT: usize = 64 << 10;
/// This is enough for an answer's own keys and numbers.
const FRAME: usize = 128;

/// Counts the bytes of JSON that an answer has left.
struct Room(usize);

impl Room {
    /// The host sets the variable if its results are smaller than usual.
    fn new() -> Self {
        let lowered = std::env::var("RESULT_BYTES").ok();
        let lowered = lowered.and_then(|bytes| bytes.parse().ok());
        Room(lowered.unwrap_or(USUAL_RESULT).saturating_sub(FRAME))
    }

    /// Takes the room for one item of a list, if there is that much.
    fn take(&mut self, item: &impl Serialize) -> bool {
        let len = serde_json::to_string(item).map_or(0, |json| json.len() + 1);
        self.take_bytes(len)
    }

    fn take_bytes(&mut self, len: usize) -> bool {
        let left = self.0.checked_sub(len);
        self.0 = left.unwrap_or(self.0);
        left.is_some()
    }
}
