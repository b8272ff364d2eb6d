//! Cuts a stream of writes into lines, in bounded memory.

use std::mem;

/// A line of more than `MAX` bytes is given out as soon as that is known, cut to
/// `MAX + 1`. The rest of it is skipped.
#[derive(Default)]
pub struct Lines<const MAX: usize> {
    line: Vec<u8>,
    skipping: bool,
}

impl<const MAX: usize> Lines<MAX> {
    /// Consumes `input` up to the end of the next line, and returns that line
    /// without its newline.
    pub fn next(&mut self, input: &mut &[u8]) -> Option<Vec<u8>> {
        while !input.is_empty() {
            let newline = memchr::memchr(b'\n', input);
            let piece = &input[..newline.unwrap_or(input.len())];
            *input = &input[newline.map_or(input.len(), |at| at + 1)..];

            if self.skipping {
                self.skipping = newline.is_none();
                continue;
            }
            let room = MAX + 1 - self.line.len();
            self.line.extend_from_slice(&piece[..piece.len().min(room)]);
            if newline.is_some() || self.line.len() > MAX {
                self.skipping = newline.is_none();
                return Some(mem::take(&mut self.line));
            }
        }
        None
    }

    /// The last line, if it had no newline.
    pub fn finish(&mut self) -> Option<Vec<u8>> {
        (!self.line.is_empty()).then(|| mem::take(&mut self.line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_writes_end_makes_no_difference() {
        let text = b"one\n\n12345\nmuch too long\nlast";
        for size in 1..=text.len() {
            let mut lines = Lines::<5>::default();
            let mut seen = Vec::new();
            for mut write in text.chunks(size) {
                while let Some(line) = lines.next(&mut write) {
                    seen.push(line);
                }
            }
            seen.extend(lines.finish());
            let expected = ["one", "", "12345", "much t", "last"].map(str::as_bytes);
            assert_eq!(seen, expected, "in writes of {size}");
        }
    }
}
