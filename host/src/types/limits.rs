//! The limits on a call, and the messages that name them.

use std::time::Duration;

use witling_protocol::{DEFAULT_PAYLOAD, MAX_LOG, Size, TooLarge};

use super::{Crash, CrashKind, Json};

/// The limits that one call runs under.
///
/// A [`Grant`](crate::Grant) sets them, and [`Grant::limits`](crate::Grant::limits) reads
/// them back. The constants say how far each can be raised.
///
/// ```
/// use witling::{Grant, Limits};
///
/// assert_eq!(Limits::default().memory(), 512 << 20);
/// let limits = Grant::new().memory(2048 << 20).payload(8 << 20).limits();
/// assert_eq!((limits.memory(), limits.payload()), (2048 << 20, 8 << 20));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    pub(crate) timeout: Duration,
    pub(crate) memory: Size,
    pub(crate) payload: Size,
    pub(crate) write_budget: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            timeout: Duration::from_secs(60),
            memory: Self::DEFAULT_MEMORY,
            payload: DEFAULT_PAYLOAD,
            write_budget: Self::MAX_WRITE_BUDGET,
        }
    }
}

impl Limits {
    /// The longest that a call can be allowed to take.
    pub const MAX_TIMEOUT: Duration = Duration::from_secs(300);
    /// The most memory that a call can be allowed, in bytes.
    pub const MAX_MEMORY: u64 = 4096 << 20;
    /// The largest payload that a call can be allowed, in bytes.
    pub const MAX_PAYLOAD: u64 = 64 << 20;
    /// The most that a call can be allowed to write, in bytes. This is also the default.
    pub const MAX_WRITE_BUDGET: u64 = 1 << 30;
    /// The most that a session's volume can hold, in bytes. This is also the default.
    pub const MAX_VOLUME_QUOTA: u64 = 10 << 30;

    pub(crate) const DEFAULT_MEMORY: Size = Size::mib(512);
    /// The time that a guest has for one job of loading, such as listing its tools.
    pub(crate) const LOADING_TIMEOUT: Duration = Duration::from_secs(10);

    /// How much is kept of what a script of `code` prints.
    pub(crate) const SCRIPT_OUTPUT: Size = Size::mib(8);

    /// This is twice Wasmtime's default, because an interpreter's frames are large.
    pub(crate) const STACK: Size = Size::mib(1);
    pub(crate) const TABLE_ELEMENTS: usize = 1_000_000;

    pub(crate) const TOOL_NAME_BYTES: usize = 1024;
    pub(crate) const LOGS: Size = MAX_LOG;
    pub(crate) const STDERR_TAIL: Size = Size::kib(4);
    /// The size of one request for random bytes, which is served without yielding.
    pub(crate) const RANDOM_BYTES: Size = Size::mib(1);
    /// The size of one read or write of a file, which is done without yielding.
    pub(crate) const FILE_BLOCK: Size = Size::mib(1);

    pub(crate) const IMAGES: usize = 20;
    pub(crate) const IMAGE_SIZE: Size = Size::mib(10);

    /// Handles to the host's resources, such as streams. Those that hold much of the host's
    /// memory count against its total, though not against the call's own limit.
    pub(crate) const HOST_HANDLES: usize = 1024;
    /// Handles of any kind, including those between the parts of a composition.
    pub(crate) const HANDLES: usize = 16 * 1024;

    /// How many gateway calls may be nested inside one call.
    pub(crate) const DEPTH: usize = 8;
    /// How many gateway calls one call may run side by side.
    pub(crate) const FAN_OUT: usize = 16;

    /// How long the call may take, waiting included.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// How many bytes of memories and tables the call may have.
    pub fn memory(&self) -> u64 {
        self.memory.bytes() as u64
    }

    /// How many bytes the call's arguments may have. Its answer, each of its requests to
    /// the gateway and each reply have the same limit.
    pub fn payload(&self) -> u64 {
        self.payload.bytes() as u64
    }

    /// How many bytes the call may write to files.
    pub fn write_budget(&self) -> u64 {
        self.write_budget
    }

    /// The usual limits for a guest that runs while its package loads.
    pub(crate) fn for_loading() -> Self {
        Limits {
            timeout: Self::LOADING_TIMEOUT,
            ..Limits::default()
        }
    }

    /// Tells apart the limits under which a job of loading could end differently.
    pub(crate) fn cache_key(&self) -> String {
        format!("{} {}", self.memory(), self.payload())
    }

    /// The call's memory, plus an allowance for its bridge. A guest can then use all of its
    /// own memory, and the bridge still has room to copy a few payloads.
    pub(crate) fn memory_with_bridge(&self) -> usize {
        self.memory.bytes() + 8 * self.payload.max(DEFAULT_PAYLOAD).bytes()
    }

    /// What one call between guest and host may copy. The first part is room for a full
    /// set of images.
    pub(crate) fn transfer(&self) -> usize {
        (255 << 20) + self.payload.max(DEFAULT_PAYLOAD).bytes()
    }

    /// Refuses limits that were raised too far.
    pub(crate) fn check(&self) -> Result<(), Refusal> {
        if self.timeout > Self::MAX_TIMEOUT {
            return Err(Refusal::Timeout);
        }
        Size::new(Self::MAX_MEMORY as usize).check("the grant's memory is", self.memory.bytes())?;
        Size::new(Self::MAX_PAYLOAD as usize)
            .check("the grant's payload is", self.payload.bytes())?;
        Ok(())
    }

    /// Checks a request for a tool, whether an embedder or a guest made it.
    pub(crate) fn check_request(&self, tool: &str, args: String) -> Result<Json, Refusal> {
        if tool.len() > Self::TOOL_NAME_BYTES {
            return Err(Refusal::ToolName);
        }
        self.payload
            .check("the arguments are", args.trim_ascii().len())?;
        Json::check(args).map_err(Refusal::NotJson)
    }
}

/// Why a call is not within its limits before it has started.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("the grant's timeout is longer than the limit of {} s", Limits::MAX_TIMEOUT.as_secs())]
    Timeout,
    #[error(
        "the tool's name is longer than the limit of {} bytes",
        Limits::TOOL_NAME_BYTES
    )]
    ToolName,
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
    #[error("the arguments are not JSON: {0}")]
    NotJson(#[source] serde_json::Error),
}

impl Crash {
    /// The crash of a guest that sent more than a limit allows.
    pub(crate) fn output(error: TooLarge) -> Self {
        Crash::new(CrashKind::Output, error.to_string())
    }
}
