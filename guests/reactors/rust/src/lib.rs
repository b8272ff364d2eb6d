//! A reactor in Rust, for `wasm32-unknown-unknown`.

#[link(wasm_import_module = "embabel")]
unsafe extern "C" {
    fn call(ptr: *const u8, len: usize) -> u64;
    fn log(level: u32, ptr: *const u8, len: usize);
}

const INFO: u32 = 1;

/// Nothing is ever freed, because the instance serves one call.
#[unsafe(no_mangle)]
pub extern "C" fn embabel_alloc(len: usize) -> *mut u8 {
    vec![0; len].leak().as_mut_ptr()
}

/// # Safety
///
/// Each pointer and length must describe a buffer from `embabel_alloc`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn embabel_dispatch(
    function: *const u8,
    function_len: usize,
    args: *const u8,
    args_len: usize,
) -> u64 {
    // SAFETY: the caller vouches for both buffers.
    let [function, args] = [(function, function_len), (args, args_len)]
        .map(|(ptr, len)| unsafe { std::slice::from_raw_parts(ptr, len) });
    match function {
        b"t.echo" => pack([br#"{"result":"#, args, b"}"].concat().leak()),
        b"t.log" => {
            // SAFETY: the host only reads the buffer.
            unsafe { log(INFO, args.as_ptr(), args.len()) };
            pack(br#"{"result":null}"#)
        }
        // SAFETY: as above. The reply is an envelope, already packed.
        b"t.relay" => unsafe { call(args.as_ptr(), args.len()) },
        b"t.fail" => pack(br#"{"error":"failed on purpose"}"#),
        b"t.trap" => panic!("trapped on purpose"),
        _ => pack(br#"{"error":"no such function"}"#),
    }
}

fn pack(response: &'static [u8]) -> u64 {
    (response.as_ptr() as u64) << 32 | response.len() as u64
}
