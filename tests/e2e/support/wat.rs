//! Small modules, for rules that no compiler's output would break.
//!
//! Text between backticks becomes a data segment, and stands for its pointer and
//! length. In it, `\0`, `\n`, `\r` and `\xff` are those bytes.

use std::fmt::Write;

use witling::Source;

/// Addresses below 256 are scratch space, and text starts at 1024.
const PRELUDE: &str = r#"
  (import "wasi_snapshot_preview1" "fd_read" (func $fd_read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  ITEMS
  (func $iovec (param i32 i32) (result i32 i32 i32)
    (i32.store (i32.const 0) (local.get 0))
    (i32.store (i32.const 4) (local.get 1))
    (i32.const 0) (i32.const 1) (i32.const 8))
  (func $print (param i32 i32)
    (drop (call $fd_write (i32.const 1) (call $iovec (local.get 0) (local.get 1)))))
  (func $eprint (param i32 i32)
    (drop (call $fd_write (i32.const 2) (call $iovec (local.get 0) (local.get 1)))))
  ;; Reads what is waiting, and gives its pointer and length.
  (func $read (result i32 i32)
    (drop (call $fd_read (i32.const 0) (call $iovec (i32.const 32768) (i32.const 32768))))
    (i32.const 32768) (i32.load (i32.const 8)))
  (func $sleep (param $seconds i64)
    (i32.store (i32.const 80) (i32.const 1))
    (i64.store (i32.const 88) (i64.mul (local.get $seconds) (i64.const 1_000_000_000)))
    (drop (call $poll (i32.const 64) (i32.const 128) (i32.const 1) (i32.const 8))))
  (func $pack (param i32 i32) (result i64)
    (i64.or (i64.shl (i64.extend_i32_u (local.get 0)) (i64.const 32))
            (i64.extend_i32_u (local.get 1))))
  (func $assert (param i32) (if (i32.eqz (local.get 0)) (then unreachable)))
  ;; Gives the pointer and length of some text followed by spaces.
  (func $pad (param $ptr i32) (param $len i32) (param $to i32) (result i32 i32)
    (memory.fill (i32.const 0x200000) (i32.const 32) (local.get $to))
    (memory.copy (i32.const 0x200000) (local.get $ptr) (local.get $len))
    (i32.const 0x200000) (local.get $to))
"#;

const ALLOCATOR: &str = r#"
  (global $top (mut i32) (i32.const 65536))
  (func (export "embabel_alloc") (param i32) (result i32)
    (global.get $top)
    (global.set $top (i32.add (global.get $top) (local.get 0))))
"#;

/// Leaves a result of `null` for `embabel_dispatch` to return.
pub(crate) const NULL: &str = r#"(call $pack `{"result":null}`)"#;

/// Writes a result frame of `null`.
pub(crate) const NULL_FRAME: &str = r#"(call $print `\0embabel:result\0{"result":null}\n`)"#;

/// A reactor whose `embabel_dispatch` is `body`. The module also has `items`, and
/// 4 MiB of memory and an allocator unless those are among them.
pub(crate) fn reactor(items: &str, body: &str) -> Source {
    let allocator = match items.contains("embabel_alloc") {
        true => "",
        false => ALLOCATOR,
    };
    with_prelude(&format!(
        r#"(import "embabel" "call" (func $call (param i32 i32) (result i64)))
           (import "embabel" "log" (func $log (param i32 i32 i32)))
           {items} {allocator}
           (func $dispatch (export "embabel_dispatch")
             (param $name i32) (param $name_len i32) (param $args i32) (param $args_len i32)
             (result i64) (local $i i32) {body})"#
    ))
}

/// A command whose `_start` is `body`.
pub(crate) fn command(items: &str, body: &str) -> Source {
    with_prelude(&format!(
        r#"{items} (func $main (export "_start") (local $i i32) {body})"#
    ))
}

fn with_prelude(items: &str) -> Source {
    let memory = match items.contains(r#"(export "memory")"#) {
        true => "",
        false => r#"(memory (export "memory") 64)"#,
    };
    module(&PRELUDE.replace("ITEMS", &format!("{items} {memory}")))
}

pub(crate) fn module(items: &str) -> Source {
    let (mut code, mut data, mut next) = (String::new(), String::new(), 1024);
    for (index, piece) in items.split('`').enumerate() {
        if index % 2 == 0 {
            code += piece;
            continue;
        }
        let escapes = [
            (r"\0", "\0"),
            (r"\n", "\n"),
            (r"\r", "\r"),
            (r"\xff", "\x7f"),
        ];
        let text = escapes
            .iter()
            .fold(piece.to_owned(), |text, (a, b)| text.replace(a, b));
        let bytes = text.bytes().map(|b| if b == 0x7f { 0xff } else { b });
        let hex: String = bytes.map(|byte| format!("\\{byte:02x}")).collect();
        _ = write!(data, r#"(data (i32.const {next}) "{hex}")"#);
        _ = write!(code, "(i32.const {next}) (i32.const {})", text.len());
        next += text.len();
    }
    Source::bytes("test", format!("(module {code} {data})"))
}

/// Runs `body` while `$i` counts from 0 to `times - 1`.
pub(crate) fn repeat(times: usize, body: &str) -> String {
    format!(
        "(local.set $i (i32.const 0))
         (loop {body}
           (local.set $i (i32.add (local.get $i) (i32.const 1)))
           (br_if 0 (i32.lt_u (local.get $i) (i32.const {times}))))"
    )
}

/// A command whose functions are `count` empty loops each. It is within every limit on a module,
/// and takes far longer to compile than its size suggests.
pub(crate) fn empty_loops(count: usize, functions: usize) -> Vec<u8> {
    use wasm_encoder::*;
    let mut body = Function::new([]);
    for _ in 0..count {
        body.instructions().loop_(BlockType::Empty).end();
    }
    body.instructions().end();
    let mut types = TypeSection::new();
    types.ty().function([], []);
    let mut declarations = FunctionSection::new();
    let mut code = CodeSection::new();
    for _ in 0..functions {
        declarations.function(0);
        code.function(&body);
    }
    let memory = MemoryType {
        minimum: 1,
        maximum: None,
        memory64: false,
        shared: false,
        page_size_log2: None,
    };
    let mut exports = ExportSection::new();
    exports
        .export("memory", ExportKind::Memory, 0)
        .export("_start", ExportKind::Func, 0);
    let mut module = Module::new();
    module
        .section(&types)
        .section(&declarations)
        .section(MemorySection::new().memory(memory));
    module.section(&exports).section(&code);
    module.finish()
}
