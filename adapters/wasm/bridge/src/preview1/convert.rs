//! Values of `wasi:filesystem`, as preview 1 has them.

use wasip2::filesystem::types::{
    Datetime, DescriptorStat, DescriptorType, ErrorCode, MetadataHashValue, NewTimestamp,
};

use super::clocks::nanoseconds;
use super::{Errno, Error, Record, Result};

pub fn filetype(kind: DescriptorType) -> u8 {
    match kind {
        DescriptorType::Unknown | DescriptorType::Fifo => 0,
        DescriptorType::BlockDevice => 1,
        DescriptorType::CharacterDevice => 2,
        DescriptorType::Directory => 3,
        DescriptorType::RegularFile => 4,
        DescriptorType::Socket => 6,
        DescriptorType::SymbolicLink => 7,
    }
}

/// WASI 0.2 hides devices and inodes behind a hash, which stands in for both.
pub fn filestat(stat: &DescriptorStat, hash: MetadataHashValue) -> Record<64> {
    let time = |time: Option<Datetime>| time.map_or(0, nanoseconds).to_le_bytes();
    Record::new()
        .with(0, 1u64.to_le_bytes())
        .with(8, hash.lower.to_le_bytes())
        .with(16, [filetype(stat.type_)])
        .with(24, stat.link_count.to_le_bytes())
        .with(32, stat.size.to_le_bytes())
        .with(40, time(stat.data_access_timestamp))
        .with(48, time(stat.data_modification_timestamp))
        .with(56, time(stat.status_change_timestamp))
}

/// `which` has two bits for each time: set it as given, or to now.
pub fn timestamps(accessed: u64, modified: u64, which: u32) -> Result<[NewTimestamp; 2]> {
    let timestamp = |time: u64, which: u32| match which & 0b11 {
        0b00 => Ok(NewTimestamp::NoChange),
        0b01 => Ok(NewTimestamp::Timestamp(Datetime {
            seconds: time / 1_000_000_000,
            nanoseconds: (time % 1_000_000_000) as u32,
        })),
        0b10 => Ok(NewTimestamp::Now),
        _ => Err(Errno::Inval),
    };
    Ok([
        timestamp(accessed, which)?,
        timestamp(modified, which >> 2)?,
    ])
}

impl From<ErrorCode> for Error {
    fn from(code: ErrorCode) -> Self {
        Error::Errno(code.into())
    }
}

impl From<ErrorCode> for Errno {
    fn from(code: ErrorCode) -> Self {
        match code {
            ErrorCode::Access => Errno::Acces,
            ErrorCode::WouldBlock => Errno::Again,
            ErrorCode::Already => Errno::Already,
            ErrorCode::BadDescriptor => Errno::Badf,
            ErrorCode::Busy => Errno::Busy,
            ErrorCode::Deadlock => Errno::Deadlk,
            ErrorCode::Quota => Errno::Dquot,
            ErrorCode::Exist => Errno::Exist,
            ErrorCode::FileTooLarge => Errno::Fbig,
            ErrorCode::IllegalByteSequence => Errno::Ilseq,
            ErrorCode::InProgress => Errno::Inprogress,
            ErrorCode::Interrupted => Errno::Intr,
            ErrorCode::Invalid => Errno::Inval,
            ErrorCode::Io => Errno::Io,
            ErrorCode::IsDirectory => Errno::Isdir,
            ErrorCode::Loop => Errno::Loop,
            ErrorCode::TooManyLinks => Errno::Mlink,
            ErrorCode::MessageSize => Errno::Msgsize,
            ErrorCode::NameTooLong => Errno::Nametoolong,
            ErrorCode::NoDevice => Errno::Nodev,
            ErrorCode::NoEntry => Errno::Noent,
            ErrorCode::NoLock => Errno::Nolck,
            ErrorCode::InsufficientMemory => Errno::Nomem,
            ErrorCode::InsufficientSpace => Errno::Nospc,
            ErrorCode::NotDirectory => Errno::Notdir,
            ErrorCode::NotEmpty => Errno::Notempty,
            ErrorCode::NotRecoverable => Errno::Notrecoverable,
            ErrorCode::Unsupported => Errno::Notsup,
            ErrorCode::NoTty => Errno::Notty,
            ErrorCode::NoSuchDevice => Errno::Nxio,
            ErrorCode::Overflow => Errno::Overflow,
            ErrorCode::NotPermitted => Errno::Perm,
            ErrorCode::Pipe => Errno::Pipe,
            ErrorCode::ReadOnly => Errno::Rofs,
            ErrorCode::InvalidSeek => Errno::Spipe,
            ErrorCode::TextFileBusy => Errno::Txtbsy,
            ErrorCode::CrossDevice => Errno::Xdev,
        }
    }
}
