//! Random modules do the same fused as they do alone.
//!
//! Each is made a reactor that calls one of its functions, chosen by the length
//! of the arguments, and answers with a hash of the results and of all its state.

use std::fmt::Write;

use arbitrary::Unstructured;
use wasmparser::types::TypesRef;
use wasmparser::{ValType, Validator};
use wasmtime::{Instance, Module, Store, Trap};
use witling::{Host, Outcome, Source};

use crate::support::Blocking;
use crate::support::bare::{Bare, ENGINE};

const SEEDS: u64 = 120;
const FUNCTIONS: u32 = 6;

fn generate(seed: u64) -> Vec<u8> {
    let config = wasm_smith::Config {
        canonicalize_nans: true,
        // Most random code traps at once, so half of it is made not to.
        disallow_traps: seed.is_multiple_of(2),
        gc_enabled: false,
        memory64_enabled: false,
        relaxed_simd_enabled: false,
        threads_enabled: false,
        max_exports: 0,
        max_imports: 0,
        min_types: 3,
        min_funcs: FUNCTIONS as usize,
        max_funcs: 12,
        max_instructions: 400,
        max_data_segments: 5,
        max_element_segments: 5,
        max_globals: 10,
        max_tags: 4,
        max_memories: 3,
        max_memory32_bytes: 1 << 20,
        memory_max_size_required: true,
        max_tables: 3,
        max_table_elements: 100,
        table_max_size_required: true,
        ..Default::default()
    };
    let mut entropy = vec![0; 32 << 10];
    fastrand::Rng::with_seed(seed).fill(&mut entropy);
    let mut module = wasm_smith::Module::new(config, &mut Unstructured::new(&entropy)).unwrap();
    module.ensure_termination(500).unwrap();
    module.to_bytes()
}

fn argument(ty: &ValType) -> &'static str {
    match *ty {
        ValType::I32 => "i32.const 3 ",
        ValType::I64 => "i64.const 5 ",
        ValType::F32 => "f32.const 1.5 ",
        ValType::F64 => "f64.const -7 ",
        ValType::V128 => "v128.const i64x2 9 -2 ",
        ValType::FUNCREF => "ref.null func ",
        ValType::EXNREF => "ref.null exn ",
        ValType::Ref(_) => "ref.null extern ",
    }
}

/// Adds the value on top of the stack to the hash.
fn mix(ty: &ValType) -> &'static str {
    match ty {
        ValType::I32 => "i64.extend_i32_u call $mix ",
        ValType::I64 => "call $mix ",
        ValType::F32 => "i32.reinterpret_f32 i64.extend_i32_u call $mix ",
        ValType::F64 => "i64.reinterpret_f64 call $mix ",
        ValType::V128 => {
            "local.tee $v i64x2.extract_lane 0 call $mix local.get $v i64x2.extract_lane 1 call $mix "
        }
        ValType::Ref(_) => "ref.is_null i64.extend_i32_u call $mix ",
    }
}

fn harness(types: TypesRef<'_>) -> String {
    let mut code = String::new();
    for index in 0..FUNCTIONS {
        let ty = types[types.core_function_at(index)].unwrap_func();
        let arguments: String = ty.params().iter().map(argument).collect();
        let results: String = ty.results().iter().rev().map(mix).collect();
        let chosen = format!("(i32.eq (local.get 3) (i32.const {}))", index + 1);
        _ = write!(
            code,
            "(if {chosen} (then {arguments} call {index} {results}))"
        );
    }
    for index in 0..types.global_count() {
        _ = write!(
            code,
            "global.get {index} {}",
            mix(&types.global_at(index).content_type)
        );
    }
    let mut each = |count: String, item: String| {
        _ = write!(
            code,
            "(local.set $i {count}) (call $mix (i64.extend_i32_u (local.get $i)))
             (block (loop (br_if 1 (i32.eqz (local.get $i)))
               (local.set $i (i32.sub (local.get $i) (i32.const 1))) (call $mix {item}) (br 0)))"
        );
    };
    for index in 0..types.memory_count() {
        let word = format!("(i64.load {index} (i32.shl (local.get $i) (i32.const 3)))");
        each(
            format!("(i32.shl (memory.size {index}) (i32.const 13))"),
            word,
        );
    }
    for index in 0..types.table_count() {
        let null = format!("(i64.extend_i32_u (ref.is_null (table.get {index} (local.get $i))))");
        each(format!("(table.size {index})"), null);
    }
    format!(
        r#"(memory $io (export "memory") 1)
           (data (memory $io) (i32.const 0) "{{\"result\":\"0123456789abcdef\"}}")
           (global $hash (mut i64) (i64.const 1))
           (func $mix (param i64)
             (global.set $hash (i64.rotl
               (i64.mul (i64.xor (global.get $hash) (local.get 0)) (i64.const 0x100000001b3))
               (i64.const 29))))
           (func $letters (param i64) (result i64)
             (i64.add (i64.and (local.get 0) (i64.const 0x0f0f0f0f0f0f0f0f))
                      (i64.const 0x6161616161616161)))
           (func (export "embabel_alloc") (param i32) (result i32) (i32.const 100))
           (func (export "embabel_dispatch") (param i32 i32 i32 i32) (result i64)
             (local $i i32) (local $v v128) {code}
             (i64.store $io (i32.const 11) (call $letters (global.get $hash)))
             (i64.store $io (i32.const 19)
               (call $letters (i64.shr_u (global.get $hash) (i64.const 4))))
             (i64.const 29)))"#
    )
}

/// The value, or a part of the message that a crash should have.
fn alone(module: &Module, args: &str) -> Result<String, String> {
    let mut store = Store::new(&ENGINE, ());
    let mut run = || {
        let instance = Instance::new(&mut store, module, &[])?;
        let dispatch = instance.get_typed_func::<_, i64>(&mut store, "embabel_dispatch")?;
        dispatch.call(&mut store, (0, 0, 0, args.len() as i32))?;
        let memory = instance.get_memory(&mut store, "memory").unwrap();
        Ok(String::from_utf8_lossy(&memory.data(&store)[10..28]).into())
    };
    run().map_err(
        |error: wasmtime::Error| match error.downcast_ref::<Trap>() {
            Some(trap) => trap.to_string(),
            None => "threw an exception".into(),
        },
    )
}

#[tokio::test]
async fn fusing_preserves_behaviour() {
    let host = Host::builder()
        .without_cache()
        .concurrency(1)
        .build()
        .unwrap();
    let (mut answered, mut repeated, mut answering_code) = (0, 0, String::new());
    for seed in 0..SEEDS {
        let wasm = generate(seed);
        let types = Validator::new().validate_all(&wasm).unwrap();
        let text = wasmprinter::print_bytes(&wasm).unwrap();
        let text = text.trim_end().strip_suffix(')').unwrap();
        let reactor = wat::parse_str(text.to_owned() + &harness(types.as_ref())).unwrap();
        let module = Module::new(&ENGINE, &reactor).unwrap();
        let source = Source::bytes("random", reactor);
        let package = host.load(source.clone()).await.unwrap();

        let mut answers = Vec::new();
        for args in (1..=FUNCTIONS).map(|len| "1".repeat(len as usize)) {
            match (
                alone(&module, &args),
                package.call("t.f", &args).await.outcome,
            ) {
                (Ok(value), Outcome::Ok(answer)) if answer.value.as_str() == value => {
                    answers.push((args, value));
                }
                (Err(cause), Outcome::Crash(crash)) if crash.message.contains(&cause) => {}
                (alone, fused) => panic!("seed {seed}, {args}: alone {alone:?}, fused {fused}"),
            }
        }
        answered += answers.len();
        let Some((args, value)) = answers.pop() else {
            continue;
        };
        answering_code += text;

        let mut reusable = Bare::new(&source.adapt().unwrap()).unwrap();
        assert_eq!(
            reusable.call("t.f", &args).unwrap(),
            Ok(value.clone()),
            "seed {seed}"
        );
        match reusable.call("t.f", &args).unwrap() {
            Err(message) if message.contains("use a new instance") => {}
            again => {
                assert_eq!(again, Ok(value), "seed {seed}, called again");
                repeated += 1;
            }
        }
    }

    println!("{answered} calls answered, and {repeated} modules were reset");
    assert!(answered >= SEEDS as usize && repeated >= 10);
    for feature in [
        "i32x4.",
        "memory.copy",
        "table.init",
        "ref.func",
        "table.get",
        "(table (;1;)",
        "(memory (;1;)",
        "data.drop",
        "return_call",
        "try_table",
        "catch_all",
        "throw",
        "(start ",
    ] {
        assert!(answering_code.contains(feature), "no module had {feature}");
    }
}

/// Random code that uses `memory.init` nearly always traps, so it is tried here.
#[tokio::test]
async fn a_passive_segment_keeps_its_index() {
    let data = r#"(data $answer "{\"result\":7}")"#;
    let body = "(memory.init $answer (i32.const 9000) (i32.const 0) (i32.const 12))
        (call $pack (i32.const 9000) (i32.const 12))";
    let report = crate::support::run(crate::support::wat::reactor(data, body)).await;
    assert_eq!(report.outcome.to_string(), "7");
}

/// Go's linker writes tens of thousands, and not in order.
#[test]
fn neighbouring_segments_are_joined() {
    let count = |wasm: &[u8]| {
        let sections = wasmparser::Parser::new(0).parse_all(wasm).flatten();
        let counts = sections.map(|section| match section {
            wasmparser::Payload::DataSection(data) => data.count(),
            _ => 0,
        });
        counts.sum::<u32>()
    };
    let path = crate::support::guest_path("reactor-go");
    assert!(count(&std::fs::read(&path).unwrap()) > 10_000);
    assert!(count(&witling::Source::path(path).adapt().unwrap()) < 1000);
}
