//! The guest, as the bridge sees it: a memory to copy from and to, entry points
//! to call, and a way to stop it.
//!
//! To stop the guest, an import records a [`Halt`] and returns. The fuser's glue
//! then throws, and catches around the entry point, so only the guest's frames
//! unwind and the bridge lives to give its answer.
//!
//! In witling's own host the import does not return. It gives the host the answer from where it is,
//! because an instance that can throw needs a heap for exceptions, and that is costly to set up.

use std::cell::Cell;
use std::fmt;

use witling_protocol::{Size, TooLarge, Violation};

use crate::host::{Crash, CrashKind, Failure};

#[link(wasm_import_module = "glue")]
unsafe extern "C" {
    /// Whether the caller is witling's own host.
    pub safe fn is_hosted() -> bool;
    /// The payload limit that the module was adapted with, in bytes.
    safe fn adapted_payload() -> usize;
    /// The size of the guest's memory, in pages.
    safe fn pages() -> u32;
    fn copy_out(to: *mut u8, from: u32, len: usize);
    fn copy_in(to: u32, from: *const u8, len: usize);
    /// With 1, makes the running import throw when it returns.
    safe fn set_halted(value: u32);
    /// Not 0 if that was set, if an entry point ended in an exception, or if the guest was paused.
    safe fn halted() -> u32;
    /// Calls the guest's start function, if it has one.
    safe fn start();
    /// Goes on from where the guest was paused for its snapshot.
    #[cfg(not(feature = "reactor"))]
    safe fn resume_paused();
    #[link_name = "reset"]
    safe fn try_reset() -> u32;
    #[cfg(not(feature = "reactor"))]
    safe fn settings_len() -> usize;
    #[cfg(not(feature = "reactor"))]
    fn copy_settings(to: *mut u8);
}

#[link(wasm_import_module = "if-hosted")]
unsafe extern "C" {
    #[link_name = "end_call"]
    safe fn end_call_if_hosted();
}

/// Why the guest is being stopped.
pub enum Halt {
    Exit(u32),
    Crash(CrashKind, String),
}

#[cfg(not(feature = "reactor"))]
impl Halt {
    /// To a command, exiting is an ordinary end.
    pub fn exit_code(self) -> Result<u32, Halt> {
        match self {
            Halt::Exit(code) => Ok(code),
            crash => Err(crash),
        }
    }
}

impl From<Violation> for Halt {
    fn from(violation: Violation) -> Self {
        match violation {
            Violation::Protocol(message) => Halt::Crash(CrashKind::Protocol, message),
            Violation::Output(message) => Halt::Crash(CrashKind::Output, message),
        }
    }
}

impl From<TooLarge> for Halt {
    fn from(error: TooLarge) -> Self {
        Violation::from(error).into()
    }
}

impl From<Halt> for Failure {
    fn from(halt: Halt) -> Self {
        let (kind, message) = match halt {
            Halt::Exit(0) => (
                CrashKind::Protocol,
                "the module exited without answering".into(),
            ),
            Halt::Exit(code) => (
                CrashKind::Exit,
                format!("the module exited with code {code}"),
            ),
            Halt::Crash(kind, message) => (kind, message),
        };
        Failure::Crash(Crash { kind, message })
    }
}

thread_local! {
    static HALT: Cell<Option<Halt>> = const { Cell::new(None) };
    #[cfg(not(feature = "reactor"))]
    static IS_PAUSED: Cell<bool> = const { Cell::new(false) };
    static PAYLOAD_LIMIT: Cell<Option<Size>> = const { Cell::new(None) };
}

/// The limit on arguments, answers, gateway requests and the gateway's replies.
pub fn payload_limit() -> Size {
    PAYLOAD_LIMIT
        .get()
        .unwrap_or_else(|| Size::new(adapted_payload()))
}

pub fn set_payload_limit(limit: Size) {
    PAYLOAD_LIMIT.set(Some(limit));
}

/// Runs one of the guest's entry points. The guest may call our imports, so no
/// state may be borrowed across this.
pub fn enter<T>(entry_point: impl FnOnce() -> T) -> Result<T, Halt> {
    let result = entry_point();
    if halted() == 0 {
        return Ok(result);
    }
    Err(take_halt())
}

/// Says why the guest has stopped short.
pub fn take_halt() -> Halt {
    HALT.take().unwrap_or_else(|| {
        let message = "the module threw an exception and did not catch it";
        Halt::Crash(CrashKind::Abort, message.into())
    })
}

/// Turns an import's result into its return value. After an error the guest
/// never sees that value.
pub fn resume<T: Default>(result: Result<T, Halt>) -> T {
    result.unwrap_or_else(|reason| {
        HALT.set(Some(reason));
        end_call_if_hosted();
        set_halted(1);
        T::default()
    })
}

/// Runs the start section, which fusing has taken out of instantiation.
pub fn run_start_section() -> Result<(), Halt> {
    enter(|| start())
}

#[cfg(not(feature = "reactor"))]
#[link(wasm_import_module = "guest")]
unsafe extern "C" {
    safe fn _start();
}

/// Runs a command that was fused to pause, and says whether it did pause.
#[cfg(feature = "pausing")]
pub fn run_until_paused() -> bool {
    const PAUSED: u32 = 2;
    if run_start_section().is_ok() {
        _start();
        IS_PAUSED.set(halted() == PAUSED);
    }
    set_halted(0);
    IS_PAUSED.get()
}

/// Runs a WASI command to its end, and gives its exit code.
#[cfg(not(feature = "reactor"))]
pub fn run_command() -> Result<u32, Halt> {
    let ended = if IS_PAUSED.take() {
        enter(|| resume_paused())
    } else {
        run_start_section().and_then(|()| enter(|| _start()))
    };
    ended.map_or_else(Halt::exit_code, |()| Ok(0))
}

/// Puts the guest back in its initial state, if it was fused to allow that.
pub fn reset() -> bool {
    try_reset() != 0
}

/// What the adapter had to tell this bridge about its guest.
#[cfg(not(feature = "reactor"))]
pub fn settings() -> String {
    let mut bytes = vec![0; settings_len()];
    // SAFETY: the glue writes `settings_len()` bytes.
    unsafe { copy_settings(bytes.as_mut_ptr()) };
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A range that lies inside the guest's memory. Memory does not shrink during
/// a call, so it stays inside.
#[derive(Clone, Copy)]
pub struct Span {
    ptr: u32,
    len: u32,
}

impl Span {
    pub fn new(ptr: u32, len: u32) -> Result<Self, Fault> {
        let memory = u64::from(pages()) << 16;
        if u64::from(ptr) + u64::from(len) > memory {
            return Err(Fault { ptr, len, memory });
        }
        Ok(Span { ptr, len })
    }

    /// The reactor ABI reads its numbers as signed, so it cannot name a range that starts
    /// beyond the first 2 GiB, even in a memory that is larger.
    #[cfg(feature = "reactor")]
    pub fn signed(ptr: u32, len: u32) -> Result<Self, Fault> {
        if (ptr | len).cast_signed() < 0 {
            return Err(Fault {
                ptr,
                len,
                memory: 0,
            });
        }
        Self::new(ptr, len)
    }

    pub fn len(self) -> usize {
        self.len as usize
    }

    /// Splits off the first `len` bytes, or all if there are fewer.
    pub fn take(&mut self, len: usize) -> Span {
        let len = self.len.min(len as u32);
        let head = Span { ptr: self.ptr, len };
        self.ptr = self.ptr.wrapping_add(len);
        self.len -= len;
        head
    }

    pub fn read(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.append_to(&mut bytes);
        bytes
    }

    pub fn append_to(self, bytes: &mut Vec<u8>) {
        bytes.reserve(self.len());
        // SAFETY: the glue initialises `len` bytes, for which there is now room.
        unsafe {
            copy_out(bytes.as_mut_ptr().add(bytes.len()), self.ptr, self.len());
            bytes.set_len(bytes.len() + self.len());
        }
    }

    /// Fills as much of the span as `bytes` covers.
    pub fn write(self, bytes: &[u8]) {
        // SAFETY: the glue reads no more than `bytes` holds.
        unsafe { copy_in(self.ptr, bytes.as_ptr(), bytes.len().min(self.len())) }
    }
}

pub fn load<const N: usize>(ptr: u32) -> Result<[u8; N], Fault> {
    Span::new(ptr, N as u32)?;
    let mut bytes = [0; N];
    // SAFETY: the glue writes `N` bytes.
    unsafe { copy_out(bytes.as_mut_ptr(), ptr, N) };
    Ok(bytes)
}

pub fn store(ptr: u32, bytes: &[u8]) -> Result<(), Fault> {
    Span::new(ptr, bytes.len() as u32)?.write(bytes);
    Ok(())
}

/// A range that the guest named and does not have.
pub struct Fault {
    ptr: u32,
    len: u32,
    memory: u64,
}

impl Fault {
    /// The crash to report, where `what` says which range this was.
    pub fn blame(self, what: impl fmt::Display) -> Halt {
        let (ptr, len) = (self.ptr.cast_signed(), self.len.cast_signed());
        let message = if ptr < 0 {
            format!("{what} has a negative pointer, {ptr}")
        } else if len < 0 {
            format!("{what} has a negative length, {len}")
        } else {
            format!(
                "{what}, {len} bytes at {ptr}, lies outside the module's memory of {} bytes",
                self.memory
            )
        };
        Halt::Crash(CrashKind::Protocol, message)
    }
}
