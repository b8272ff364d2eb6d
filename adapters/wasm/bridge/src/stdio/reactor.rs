//! A reactor has no stdin, and each line of its stdout is logged.

use witling_protocol::MAX_LOG;
use witling_protocol::lines::Lines;

use super::Stdio;
use crate::embabel;
use crate::guest::Halt;

pub struct Streams {
    pub lines: Lines,
}

impl Default for Streams {
    fn default() -> Self {
        Streams {
            lines: Lines::new(MAX_LOG.bytes()),
        }
    }
}

impl Stdio for Streams {
    fn stdin(&mut self) -> &[u8] {
        &[]
    }

    fn consume(&mut self, _len: usize) {}

    fn write(&mut self, mut bytes: &[u8]) -> Result<(), Halt> {
        while let Some(line) = self.lines.next(&mut bytes) {
            embabel::log_line(&line);
        }
        Ok(())
    }
}
