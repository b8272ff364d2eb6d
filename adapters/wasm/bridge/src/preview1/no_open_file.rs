//! Stands in for `open_file` in an ABI that has no files.

use super::buffers::Buffers;
use super::{Errno, Record, Result};

pub enum File {}

pub fn preopens() -> impl Iterator<Item = File> {
    std::iter::empty()
}

impl File {
    pub fn fdstat(&self) -> Record<24> {
        match *self {}
    }

    pub fn set_flags(&mut self, _: u16) {}

    pub fn filestat(&self) -> Result<Record<64>> {
        match *self {}
    }

    pub fn unread(&self) -> std::result::Result<u64, Errno> {
        match *self {}
    }

    pub fn read(&mut self, _: Buffers) -> Result<usize> {
        match *self {}
    }

    pub fn write(&mut self, _: Buffers) -> Result<usize> {
        match *self {}
    }
}
