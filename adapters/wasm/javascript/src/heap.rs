//! The allocator, and snapshots of all that it has given out.
//!
//! A call pays for each page of its snapshot that it writes to. So a snapshot freezes the heap:
//! later blocks come from new pages, and freeing a frozen block does nothing. Otherwise a call's
//! blocks would be scattered over the holes that loading left.

use std::alloc::{GlobalAlloc, Layout};
use std::arch::wasm32;
use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;
use std::{process, ptr};

use dlmalloc::{Allocator, Dlmalloc};

const WASM_PAGE: usize = 64 << 10;

unsafe extern "C" {
    /// The linker puts the stack below this, and then the statics.
    static __global_base: u8;
    static __heap_base: u8;
}

thread_local! {
    static BLOCKS: RefCell<Dlmalloc<Pages>> = const { RefCell::new(Dlmalloc::new_with_allocator(Pages)) };
    /// The end of the memory that has been given out, or 0 before any has.
    static END: Cell<usize> = const { Cell::new(0) };
    /// The end of the memory that is frozen.
    static FROZEN: Cell<usize> = const { Cell::new(0) };
    /// Where `remember` put its copy of the frozen memory.
    static COPY: Cell<Option<usize>> = const { Cell::new(None) };
}

#[global_allocator]
static HEAP: Heap = Heap;

struct Heap;

// SAFETY: Each block is dlmalloc's, under the same contract. A frozen block came from an earlier
// `Dlmalloc`, so it is never handed to the present one, and its memory is never given out again.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        granted(
            BLOCKS
                .with_borrow_mut(|blocks| unsafe { blocks.malloc(layout.size(), layout.align()) }),
        )
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let (old_size, align) = (layout.size(), layout.align());
        if block.addr() >= FROZEN.get() {
            return granted(BLOCKS.with_borrow_mut(|blocks| unsafe {
                blocks.realloc(block, old_size, align, size)
            }));
        }
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, align));
            moved.copy_from_nonoverlapping(block, size.min(old_size));
            moved
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if block.addr() >= FROZEN.get() {
            BLOCKS.with_borrow_mut(|blocks| unsafe {
                blocks.free(block, layout.size(), layout.align())
            });
        }
    }
}

/// Traps when memory has run out. QuickJS would throw `null`, as a tool also can.
fn granted(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        process::abort()
    }
    block
}

/// Gives dlmalloc the memory after `END`. A snapshot comes with some to spare, since growing is slow.
struct Pages;

fn take(size: usize) -> Option<usize> {
    let start = END.get().max((&raw const __heap_base).addr());
    let end = start.checked_add(size)?;
    let missing = end
        .div_ceil(WASM_PAGE)
        .saturating_sub(wasm32::memory_size(0));
    if missing > 0 && wasm32::memory_grow(0, missing) == usize::MAX {
        return None;
    }
    END.set(end);
    Some(start)
}

// SAFETY: `take` gives each range of the memory only once, and nothing is given back.
unsafe impl Allocator for Pages {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        take(size).map_or((ptr::null_mut(), 0, 0), |start| {
            (ptr::with_exposed_provenance_mut(start), size, 0)
        })
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        ptr::null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        false
    }

    fn page_size(&self) -> usize {
        WASM_PAGE
    }
}

fn start_afresh() {
    BLOCKS.set(Dlmalloc::new_with_allocator(Pages));
}

/// The start and the length of the statics and the frozen heap.
fn frozen() -> (*mut u8, usize) {
    let start = (&raw const __global_base).expose_provenance();
    (
        ptr::with_exposed_provenance_mut(start),
        FROZEN.get() - start,
    )
}

/// Freezes the heap, and gives the memory from the end of the stack on, with its address.
///
/// # Safety
///
/// The bytes are the engine's own memory, so they must be neither read nor written in Rust.
pub unsafe fn snapshot() -> (u32, Vec<u8>) {
    start_afresh();
    FROZEN.set(END.get());
    let (start, length) = frozen();
    // SAFETY: The range is within the memory. Freeing it does nothing, since it is frozen.
    // A real copy would need
    // the allocator, whose state is among what is copied.
    (start as u32, unsafe {
        Vec::from_raw_parts(start, length, length)
    })
}

/// Copies the snapshot, unless that has been done. Nothing but the allocator may have run yet.
pub fn remember() {
    if COPY.get().is_none() {
        let (start, length) = frozen();
        let copy = granted(ptr::with_exposed_provenance_mut(take(length).unwrap_or(0)));
        COPY.set(Some(copy.addr()));
        // The compiler cannot see that the copy reads `END` and `COPY`.
        compiler_fence(SeqCst);
        // SAFETY: The copy's range is new, and lies after the frozen one.
        unsafe { copy.copy_from_nonoverlapping(start, length) };
    }
}

/// Puts the snapshot back. `witling adapt` makes this the post-return function of each export.
#[unsafe(export_name = "rewind")]
extern "C" fn rewind(_results: u32) {
    let Some(copy) = COPY.get() else { return };
    let (start, length) = frozen();
    // SAFETY: No other frame is on the stack, so nothing refers to the state that is replaced.
    // The copy has `END` just after itself. Its allocator knows of blocks that are gone, and is
    // replaced before it is used.
    unsafe { start.copy_from_nonoverlapping(ptr::with_exposed_provenance(copy), length) };
    compiler_fence(SeqCst);
    start_afresh();
}
