//! Memory that is all freed at once, when the caller has copied a result out.

use std::alloc::{self, GlobalAlloc, Layout};
use std::arch::wasm32;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{ptr, slice};

const PAGE: usize = 64 << 10;

#[global_allocator]
static ARENA: Arena = Arena {
    start: AtomicUsize::new(0),
    top: AtomicUsize::new(0),
};

/// It starts where the initial memory ends, which is after the plans.
struct Arena {
    start: AtomicUsize,
    top: AtomicUsize,
}

// SAFETY: there is one thread, blocks are aligned and do not overlap, and `release`
// runs only between calls, when no static or frame holds one.
unsafe impl GlobalAlloc for Arena {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let pages = wasm32::memory_size::<0>();
        if self.start.load(Relaxed) == 0 {
            self.start.store(pages * PAGE, Relaxed);
            release();
        }
        let at = self.top.load(Relaxed).next_multiple_of(layout.align());
        let Some(end) = at.checked_add(layout.size()).filter(|end| *end < 1 << 31) else {
            return ptr::null_mut();
        };
        let missing = end.div_ceil(PAGE).saturating_sub(pages);
        if missing > 0 && wasm32::memory_grow::<0>(missing) == usize::MAX {
            return ptr::null_mut();
        }
        self.top.store(end, Relaxed);
        ptr::with_exposed_provenance_mut(at)
    }

    unsafe fn dealloc(&self, at: *mut u8, layout: Layout) {
        if at.addr() + layout.size() == self.top.load(Relaxed) {
            self.top.store(at.addr(), Relaxed);
        }
    }
}

/// Every function's post-return.
#[unsafe(no_mangle)]
extern "C" fn release() {
    ARENA.top.store(ARENA.start.load(Relaxed), Relaxed);
}

/// A place in a value of the canonical ABI. The component model has checked that value
/// against the type from which its offsets are worked out, or else it is being written
/// to a block of that type's size.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Address(usize);

impl Address {
    pub fn allocate(size: usize, align: usize) -> Self {
        let layout = Layout::from_size_align(size.max(1), align).expect("it fits in memory");
        // SAFETY: the size is not zero.
        let block = unsafe { alloc::alloc(layout) };
        if block.is_null() {
            alloc::handle_alloc_error(layout);
        }
        Address(block.expose_provenance())
    }

    pub fn plus(self, offset: usize) -> Self {
        Address(self.0 + offset)
    }

    fn bytes(self, len: usize) -> &'static [u8] {
        // SAFETY: see the type. Nothing writes to a parameter, or keeps this past the call.
        unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(self.0.max(1)), len) }
    }

    /// An unsigned number of `size` bytes.
    pub fn read(self, size: usize) -> u64 {
        let mut bytes = [0; 8];
        bytes[..size].copy_from_slice(self.bytes(size));
        u64::from_le_bytes(bytes)
    }

    pub fn write(self, size: usize, number: u64) {
        let bytes = &number.to_le_bytes()[..size];
        // SAFETY: see the type. Nothing refers to a result while it is written.
        unsafe {
            ptr::copy_nonoverlapping(
                bytes.as_ptr(),
                ptr::with_exposed_provenance_mut(self.0),
                size,
            )
        }
    }

    /// The start and the length of a list, which are `stride` apart.
    pub fn read_list(self, stride: usize) -> (Address, usize) {
        (
            Address(self.read(4) as usize),
            self.plus(stride).read(4) as usize,
        )
    }

    pub fn write_list(self, start: Address, len: usize) {
        self.write(4, start.0 as u64);
        self.plus(4).write(4, len as u64);
    }

    pub fn read_text(self, stride: usize) -> &'static str {
        let (start, len) = self.read_list(stride);
        str::from_utf8(start.bytes(len)).expect("the component model checked it")
    }

    pub fn write_text(self, text: String) {
        let text = text.leak();
        self.write_list(Address(text.as_ptr().expose_provenance()), text.len());
    }
}
