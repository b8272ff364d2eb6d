//! Input far past a limit is refused by a process that has little memory and CPU time.

use std::fs::File;
use std::io::{self, Read};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use crate::realms::Realm;
use crate::support::MIB;
use crate::support::cli::{Cli, Run, WITLING};

/// The system ends it past 512 MiB of data or 30 seconds on the CPU.
fn capped(cli: &Cli, args: &[&str]) -> Run {
    let script = r#"ulimit -d 524288 && ulimit -t 30 && exec "$0" "$@""#;
    Run::of(
        cli.command("sh", &[&["-c", script, WITLING], args].concat()),
        b"",
    )
}

#[track_caller]
fn refuses(cli: &Cli, args: &[&str], why: &str) {
    capped(cli, args).failed(2, why);
}

fn terabyte(cli: &Cli, name: &str) {
    cli.write(name, b"\0asm\x01\0\0\0");
    File::options()
        .write(true)
        .open(cli.path(name))
        .unwrap()
        .set_len(1 << 40)
        .unwrap();
}

fn nested(open: &str, middle: &str, close: &str, depth: usize) -> String {
    [&open.repeat(depth), middle, &close.repeat(depth)].concat()
}

#[test]
fn the_caps_leave_room_for_a_call() {
    assert_eq!(
        capped(&Cli::new(), &["call", "%reactor-wat", "t.echo", "1"]).ok(),
        "1"
    );
}

#[test]
fn an_endless_or_deep_file_on_the_command_line_is_refused() {
    let cli = Cli::new();
    let call = |options: &[&str], why| {
        refuses(
            &cli,
            &[&["call", "%reactor-wat", "t.echo"], options].concat(),
            why,
        );
    };
    call(&["@/dev/zero"], "is too large");
    call(&["--replies", "/dev/zero"], "is too large");
    call(&["--config", "/dev/zero"], "limit of 1 MiB");
    call(&["--ca-cert", "/dev/zero"], "limit of 16 MiB");

    cli.write(
        "deep.json",
        format!(
            r#"[{{"tool": "a", "args": {}}}]"#,
            nested("[", "", "]", MIB)
        ),
    );
    call(&["--replies", "deep.json"], "recursion limit");
    cli.write(
        "deep.toml",
        format!("ca_certs = {}", nested("[", "", "]", 400_000)),
    );
    call(&["--config", "deep.toml"], "deep.toml:1");
}

#[test]
fn a_huge_or_deep_module_is_refused() {
    let cli = Cli::new();
    terabyte(&cli, "large.wasm");
    refuses(&cli, &["check", "large.wasm"], "limit of 256 MiB");
    for (text, why) in [
        (
            format!("(module {})", "(func)".repeat(3 * MIB)),
            "limit of 4 MiB",
        ),
        (
            format!("(module {})", "(func)".repeat(699_000)),
            "699000 functions",
        ),
        (nested("(component ", "", ")", 300_000), "nesting too deep"),
    ] {
        cli.write("a.wat", text);
        refuses(&cli, &["check", "a.wat"], why);
    }
}

#[test]
fn a_huge_or_crowded_bundle_is_refused() {
    let cli = Cli::new();
    let mut zeros = GzEncoder::new(Vec::new(), Compression::best());
    io::copy(&mut io::repeat(0).take(10 * MIB as u64), &mut zeros).unwrap();
    cli.write("bomb.tar.gz", zeros.finish().unwrap().repeat(5_000));
    refuses(&cli, &["check", "bomb.tar.gz"], "limit of 64 MiB");

    let mut long = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    let mut header = tar::Header::new_gnu();
    header.set_size(0);
    long.append_data(&mut header, "a/".repeat(50 * MIB) + "a", io::empty())
        .unwrap();
    cli.write("long.tar.gz", long.into_inner().unwrap().finish().unwrap());
    refuses(
        &cli,
        &["check", "long.tar.gz"],
        "a path may have 1024 bytes",
    );

    cli.write("b/subako-package.json", r#"{"abi": 1, "name": "b"}"#);
    terabyte(&cli, "b/module.wasm");
    refuses(&cli, &["check", "b"], "limit of 64 MiB");

    cli.write("b/module.wasm", "");
    (0..=10_000).for_each(|index| cli.write(&format!("b/assets/{index}"), ""));
    refuses(&cli, &["check", "b"], "limit of 10,000 assets");
}

#[test]
fn a_realm_that_is_huge_or_deep_or_unfolds_is_refused() {
    let realm = || {
        let cli = Cli::new();
        cli.write("r/realm.yml", "name: r");
        cli.write("r/wasm/handlers.js", "export function a() {}");
        cli
    };
    for file in ["realm.yml", "dist/manifest.json", "wasm/handlers.js"] {
        let cli = realm();
        terabyte(&cli, &format!("r/{file}"));
        refuses(
            &cli,
            &["check", "r"],
            &format!("{file} is larger than the limit"),
        );
    }

    let alias = |n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(10));
    let laughs = format!(
        "name: r\na0: &a0 [x]\n{}",
        (1..30).map(alias).collect::<String>()
    );
    let imports = (0..30_000).map(|n| format!("import './{n}';")).collect();
    for (file, text, why) in [
        ("realm.yml", laughs, "realm.yml: "),
        (
            "realm.yml",
            format!("name: r\na: {}", nested("[", "", "]", 100_000)),
            "realm.yml: ",
        ),
        ("wasm/handlers.js", imports, "20,000 imports"),
    ] {
        let cli = realm();
        cli.write(&format!("r/{file}"), text);
        refuses(&cli, &["check", "r"], why);
    }

    let cli = realm();
    let doubling = (1..60).map(|n| {
        let half = json!({"$ref": format!("#/$defs/{}", n - 1)});
        (n.to_string(), json!({"allOf": [half, half]}))
    });
    let definitions = serde_json::Map::from_iter(doubling.chain([("0".into(), json!({}))]));
    let under = |key: usize| {
        let items = vec![json!({"minimum": 0}); 35_000];
        json!({"properties": {"a".repeat(key): {"prefixItems": items}}}).to_string()
    };
    let heavy = json!({"default": vec![json!({"": 0}); 40_000]}).to_string();
    for (schema, why) in [
        (under(500_000), "longer than the limit of 4 KiB"),
        (under(4000), "more than 128 MiB"),
        (nested(r#"{"not":"#, &heavy, "}", 50), "more than 128 MiB"),
        (
            json!({"$defs": definitions}).to_string(),
            "10,000 subschemas",
        ),
        (nested(r#"{"not":"#, "{}", "}", 100_000), "recursion limit"),
    ] {
        let entry = format!(r#"{{"namespace": "r", "name": "a", "inputSchema": {schema}}}"#);
        cli.write(
            "r/dist/manifest.json",
            format!(r#"{{"version": 1, "entries": [{entry}]}}"#),
        );
        refuses(&cli, &["check", "r"], why);
    }
}

#[test]
fn an_answer_that_escapes_would_swell_is_not_encoded() {
    let cli = Cli::new();
    let hundred_mib_of_nul = r#"(component
      (core module $m (memory (export "m") 1601) (data (i32.const 0) "\08\00\00\00\00\00\40\06")
        (func (export "f") (result i32) (i32.const 0)))
      (core instance $i (instantiate $m))
      (func (export "f") (result string) (canon lift (core func $i "f") (memory (core memory $i "m")))))"#;
    cli.write("a.wat", hundred_mib_of_nul);
    capped(&cli, &["call", "a.wat", "f"]).failed(3, "the answer is larger than the limit of 1 MiB");
}

#[test]
fn a_union_does_not_collect_errors_without_end() {
    let lists = json!({"type": "object", "additionalProperties": {"items": {"type": "string"}}});
    let heavy = json!({"items": {"not": {"default": vec![json!({"": 0}); 40_000]}}});
    for (branch, args) in [
        (lists, json!({"a".repeat(500_000): vec![0; 250_000]})),
        (heavy, json!(vec![0; 1000])),
    ] {
        let schema = json!({"anyOf": [branch, {"type": "null"}]});
        let realm = Realm::echoing(&[("f", schema, json!({}))]);
        realm.0.write("args.json", args.to_string());
        refuses(
            &realm.0,
            &["call", "realm", "t.f", "@args.json"],
            "in too many ways to list",
        );
    }
}
