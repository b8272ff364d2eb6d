//! Cuts a stream of writes into lines, in bounded memory.

use std::mem;

/// Collects lines. A line of more than `max` bytes is given out as soon as that is
/// known, cut to `max + 1`. The rest of that line is skipped.
pub struct Lines {
    max: usize,
    line: Vec<u8>,
    skipping: bool,
}

impl Lines {
    /// Starts with no bytes waiting.
    pub const fn new(max: usize) -> Self {
        Lines {
            max,
            line: Vec::new(),
            skipping: false,
        }
    }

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
            let room = self.max + 1 - self.line.len();
            self.line.extend_from_slice(&piece[..piece.len().min(room)]);
            if newline.is_some() || self.line.len() > self.max {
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
            let mut lines = Lines::new(5);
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
