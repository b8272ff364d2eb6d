//! A program is given all of its stdin at the start, and its stdout is kept for the answer.

use super::Stdio;
use crate::guest::{self, Halt};

#[derive(Default)]
pub struct Streams {
    pub stdin: Vec<u8>,
    read: usize,
    pub stdout: Vec<u8>,
}

impl Stdio for Streams {
    fn stdin(&mut self) -> &[u8] {
        &self.stdin[self.read..]
    }

    fn consume(&mut self, len: usize) {
        self.read += len;
    }

    fn write(&mut self, bytes: &[u8]) -> Result<(), Halt> {
        guest::payload_limit().check("stdout is", self.stdout.len() + bytes.len())?;
        self.stdout.extend(bytes);
        Ok(())
    }
}
