//! Traps when memory runs out. QuickJS would throw `null`, as a handler also can.

use std::alloc::{GlobalAlloc, Layout};
use std::process;

use dlmalloc::GlobalDlmalloc;

#[global_allocator]
static ALLOCATOR: Unfailing = Unfailing;

struct Unfailing;

fn granted(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        process::abort()
    } else {
        block
    }
}

// SAFETY: each method is dlmalloc's own, under the same contract.
unsafe impl GlobalAlloc for Unfailing {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        granted(unsafe { GlobalDlmalloc.alloc(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        granted(unsafe { GlobalDlmalloc.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { GlobalDlmalloc.dealloc(block, layout) }
    }
}
