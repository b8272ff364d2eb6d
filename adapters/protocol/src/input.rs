//! The bytes waiting on a guest's stdin.

/// A queue of lines that the guest reads at its own pace.
#[derive(Default)]
pub struct Input {
    bytes: Vec<u8>,
    read: usize,
}

impl Input {
    /// The bytes that the guest has not read yet.
    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.read..]
    }

    /// Marks `len` more bytes as read.
    pub fn consume(&mut self, len: usize) {
        self.read += len;
    }

    /// Appends the JSON text that `pieces` make up, as one line. Valid JSON has
    /// line breaks only between tokens, so dropping them changes no value.
    pub fn push_line(&mut self, pieces: &[&str]) {
        self.bytes.drain(..self.read);
        self.read = 0;
        let len: usize = pieces.iter().map(|piece| piece.len()).sum();
        self.bytes.reserve_exact(len + 1);
        for piece in pieces {
            let mut rest = piece.as_bytes();
            while let Some(at) = memchr::memchr2(b'\n', b'\r', rest) {
                self.bytes.extend_from_slice(&rest[..at]);
                rest = &rest[at + 1..];
            }
            self.bytes.extend_from_slice(rest);
        }
        self.bytes.push(b'\n');
    }
}
