//! Limits on sizes. A message gets its number from the limit, so the two cannot differ.

use std::fmt;

/// The limit on arguments, an answer, a gateway request and a gateway's reply, unless
/// the operator sets another.
pub const DEFAULT_PAYLOAD: Size = Size::mib(1);

/// How much of a call's log the host keeps.
pub const MAX_LOG: Size = Size::kib(64);

/// A number of bytes, which is displayed in the largest of MiB, KiB and bytes that is exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size(usize);

impl Size {
    /// This many bytes.
    pub const fn new(bytes: usize) -> Self {
        Size(bytes)
    }

    /// This many times 1,024 bytes.
    pub const fn kib(count: usize) -> Self {
        Size(count << 10)
    }

    /// This many times 1,024 KiB.
    pub const fn mib(count: usize) -> Self {
        Size(count << 20)
    }

    /// The number of bytes.
    pub const fn bytes(self) -> usize {
        self.0
    }

    /// Checks `len` against this limit. `subject` starts the message, and includes its
    /// verb, as in "the answer is".
    pub fn check(self, subject: impl fmt::Display, len: usize) -> Result<(), TooLarge> {
        if len > self.0 {
            return Err(self.exceeded_by(subject));
        }
        Ok(())
    }

    /// The error for something that is known to be larger than this limit.
    #[cold]
    pub fn exceeded_by(self, subject: impl fmt::Display) -> TooLarge {
        TooLarge {
            subject: subject.to_string(),
            limit: self,
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.trailing_zeros() {
            20.. => write!(f, "{} MiB", self.0 >> 20),
            10.. => write!(f, "{} KiB", self.0 >> 10),
            _ => write!(f, "{} bytes", self.0),
        }
    }
}

/// A number of things, which is displayed with commas between the thousands.
#[derive(Clone, Copy, Debug)]
pub struct Count(pub usize);

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 / 1000 {
            0 => write!(f, "{}", self.0),
            thousands => write!(f, "{},{:03}", Count(thousands), self.0 % 1000),
        }
    }
}

/// Something is larger than its limit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TooLarge {
    subject: String,
    limit: Size,
}

impl fmt::Display for TooLarge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} larger than the limit of {}",
            self.subject, self.limit
        )
    }
}

impl std::error::Error for TooLarge {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_never_rounded() {
        let sizes = [
            Size::mib(4096),
            Size::kib(2048),
            Size::kib(1536),
            Size::new(1025),
        ];
        let texts = sizes.map(|size| size.to_string());
        assert_eq!(texts, ["4096 MiB", "2 MiB", "1536 KiB", "1025 bytes"]);
    }

    #[test]
    fn a_count_groups_its_digits() {
        let texts = [999, 1000, 20_005, 1_000_000].map(|count| Count(count).to_string());
        assert_eq!(texts, ["999", "1,000", "20,005", "1,000,000"]);
    }
}
