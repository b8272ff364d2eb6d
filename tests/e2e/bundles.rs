//! Packages as folders and archives, and the versions that sessions keep.

use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;
use tar::{EntryType, Header};
use witling::{Host, Source};

use crate::support::cli::{Cli, Run};
use crate::support::files::{Runner, World, age};
use crate::support::{Blocking, MIB, assert_contains, guest_path, load_error};

const MANIFEST: &str = r#"{"abi": 1, "name": "demo", "description": "Shows things."}"#;

fn folder(world: &World, asset: &str) -> PathBuf {
    world.write("demo/subako-package.json", MANIFEST);
    world.write("demo/assets/a/b.txt", asset);
    fs::copy(
        guest_path("fixture-files-native"),
        world.path("demo/module.wasm"),
    )
    .unwrap();
    world.path("demo")
}

struct Archive(tar::Builder<GzEncoder<Vec<u8>>>);

impl Archive {
    fn empty() -> Self {
        Archive(tar::Builder::new(GzEncoder::new(
            Vec::new(),
            Compression::fast(),
        )))
    }

    fn new() -> Self {
        let module = fs::read(guest_path("reactor-wat")).unwrap();
        Self::empty()
            .file("subako-package.json", MANIFEST)
            .file("module.wasm", module)
    }

    fn file(self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        let contents = contents.as_ref();
        self.entry(EntryType::Regular, path, contents.len(), contents)
    }

    /// The path goes in as it is, which the library would not allow.
    fn entry(mut self, kind: EntryType, path: &str, size: usize, contents: impl Read) -> Self {
        if path.len() > 100 {
            self = self.entry(
                EntryType::GNULongName,
                "@LongLink",
                path.len(),
                path.as_bytes(),
            );
        }
        let (mut header, short) = (Header::new_gnu(), &path.as_bytes()[..path.len().min(100)]);
        header.as_old_mut().name[..short.len()].copy_from_slice(short);
        header.set_entry_type(kind);
        header.set_size(size as u64);
        header.set_cksum();
        self.0.append(&header, contents.take(size as u64)).unwrap();
        self
    }

    fn bytes(self) -> Vec<u8> {
        self.0.into_inner().unwrap().finish().unwrap()
    }

    fn source(self) -> Source {
        Source::bytes("x.tar.gz", self.bytes())
    }
}

#[tokio::test]
async fn a_folder_and_every_archive_of_it_are_one_version() {
    let world = World::new();
    let dir = folder(&world, "text");
    let long = format!("{}/ü {}", "d".repeat(200), "n".repeat(200));
    world.write(&format!("demo/assets/{long}"), "far");
    let digest = Source::path(&dir).inspect().unwrap().digest;

    for litter in [
        "README.md",
        ".DS_Store",
        "._module.wasm",
        "assets/._a",
        "assets/a/.DS_Store",
    ] {
        world.write(&format!("demo/{litter}"), "litter");
    }
    let mut sources = vec![
        Source::path(&dir),
        Source::bytes("demo", Source::path(&dir).pack().unwrap()),
    ];
    for (index, args) in [
        &["-C", "demo", "."][..],
        &["--format=pax", "-C", "demo", "."],
        &["-C", "demo", "module.wasm", "assets", "subako-package.json"],
        &["demo"],
        &["./demo/"],
    ]
    .into_iter()
    .enumerate()
    {
        let mut tar = std::process::Command::new("tar");
        tar.current_dir(world.path(""))
            .args(["-czf", &format!("{index}.tgz")])
            .args(args);
        Run::of(tar, b"").ok();
        sources.push(world.path(&format!("{index}.tgz")).into());
    }
    for source in sources {
        let runner = world.runner(source).await;
        let package = &runner.package;
        assert_eq!((package.name(), package.digest()), ("demo", &*digest));
        assert_eq!(package.description(), Some("Shows things."));
        runner
            .check(json!([
                ["ls", "/package/a", "=>", ["b.txt"]],
                ["cat", format!("/package/{long}"), "=>", "far"],
                ["cat", "/package/../module.wasm", "=>", "EPERM"],
            ]))
            .await;
    }
}

#[test]
fn a_manifest_loads_however_it_was_saved() {
    let crlf = MANIFEST.replace(", ", ",\r\n") + "\r\n";
    let marked = format!("\u{feff}{crlf}");
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let more = br#"{"abi": 1, "name": "demo", "version": "2"}"#.to_vec();
    for manifest in [crlf.into_bytes(), marked.into_bytes(), utf16, more] {
        let module = fs::read(guest_path("reactor-wat")).unwrap();
        let archive = Archive::empty().entry(
            EntryType::XGlobalHeader,
            "pax_global_header",
            0,
            io::empty(),
        );
        let archive = archive
            .file("module.wasm", module)
            .file("subako-package.json", manifest);
        assert_eq!(
            archive.source().inspect().unwrap().abi,
            witling::Abi::Reactor
        );
    }
}

#[tokio::test]
async fn a_broken_bundle_names_the_file_and_the_cause() {
    let manifest = |text: &str| Archive::empty().file("subako-package.json", text);
    let special = |kind| Archive::new().entry(kind, "assets/a", 0, io::empty());
    for (archive, why) in [
        (Archive::empty(), "subako-package.json is missing"),
        (manifest(MANIFEST), "module.wasm is missing"),
        (
            manifest(MANIFEST).file("module.wasm", "PK"),
            "module.wasm: ",
        ),
        (
            manifest("{\n\"abi\": 1,,"),
            "subako-package.json: key must be a string at line 2",
        ),
        (manifest(r#"{"abi": 1}"#), "missing field `name`"),
        (manifest(r#"{"abi": 2, "name": "a"}"#), "`abi` is 2"),
        (manifest(r#"{"abi": 1, "name": ""}"#), "`name` must be"),
        (manifest(&" ".repeat(256 * 1024 + 1)), "limit of 256 KiB"),
        (
            special(EntryType::Symlink),
            "assets/a is a link or a device",
        ),
        (special(EntryType::Link), "assets/a is a link or a device"),
        (special(EntryType::Fifo), "assets/a is a link or a device"),
        (
            Archive::new().file("assets/../../a", ""),
            "leads out of the bundle",
        ),
        (
            Archive::new().file("/assets/a", ""),
            "leads out of the bundle",
        ),
        (
            Archive::new().file("./module.wasm", ""),
            "module.wasm is in the bundle twice",
        ),
        (
            Archive::new().file("assets/a", "").file("assets/a/b", ""),
            "both a file and a folder",
        ),
        (
            Archive::new().file(&format!("assets/{}", "n".repeat(256)), ""),
            "a name in it 255",
        ),
    ] {
        let error = load_error(archive.source()).await;
        assert!(error.starts_with("x.tar.gz: "), "{error}");
        assert_contains(&error, why);
    }

    let whole = Archive::new().bytes();
    let mut flipped = whole.clone();
    flipped[whole.len() - 6] ^= 1;
    for bytes in [whole[..whole.len() / 2].to_vec(), flipped] {
        assert_contains(
            &load_error(Source::bytes("x", bytes)).await,
            "not a whole .tar.gz",
        );
    }

    let world = World::new();
    let dir = folder(&world, "");
    symlink("/etc/passwd", dir.join("assets/a/link")).unwrap();
    assert_contains(&load_error(dir).await, "assets/a/link is a link");
}

#[test]
fn limits_hold_to_the_last_file_and_byte() {
    let check = |archive: Archive| {
        archive
            .source()
            .inspect()
            .map_err(|error| error.to_string())
    };
    let assets = |count: usize| {
        (0..count).fold(Archive::new(), |archive, index| {
            archive.file(&format!("assets/{index}"), "")
        })
    };
    assert_eq!(check(assets(10_000)).unwrap().assets, 10_000);
    assert_contains(&check(assets(10_001)).unwrap_err(), "10,000 assets");

    let path = |len: usize| {
        Archive::new().file(
            &format!("assets/{}{}", "d/".repeat(500), "n".repeat(len - 1000)),
            "",
        )
    };
    check(path(1024)).unwrap();
    assert_contains(&check(path(1025)).unwrap_err(), "1024 bytes");

    let own = MANIFEST.len() + fs::read(guest_path("reactor-wat")).unwrap().len();
    let size =
        |size| Archive::new().entry(EntryType::Regular, "assets/a", size - own, io::repeat(0));
    check(size(64 * MIB)).unwrap();
    assert_contains(&check(size(64 * MIB + 1)).unwrap_err(), "limit of 64 MiB");
}

#[tokio::test]
async fn bombs_are_refused() {
    // Members of a gzip file add up, so 50 GiB can be made without compressing it.
    let zeros = |header: Archive| {
        let mut member = GzEncoder::new(Vec::new(), Compression::best());
        io::copy(&mut io::repeat(0).take(10 * MIB as u64), &mut member).unwrap();
        [header.bytes(), member.finish().unwrap().repeat(5_000)].concat()
    };
    let huge = |kind| Archive::empty().entry(kind, "assets/a", 100 << 30, io::empty());
    let deep = (0..30).fold(Archive::new(), |archive, index| {
        archive.file(&format!("assets/{index}/{}f", "d/".repeat(400)), "")
    });
    for (bytes, why) in [
        (zeros(huge(EntryType::Regular)), "limit of 64 MiB"),
        (zeros(huge(EntryType::GNULongName)), "limit of 64 MiB"),
        (zeros(huge(EntryType::XHeader)), "limit of 64 MiB"),
        (zeros(huge(EntryType::Directory)), "limit of 64 MiB"),
        (zeros(Archive::new()), "limit of 64 MiB"),
        (deep.bytes(), "or folders of them"),
    ] {
        assert_contains(&load_error(Source::bytes("bomb", bytes)).await, why);
    }
}

#[tokio::test]
async fn a_loaded_package_keeps_its_assets_and_damaged_ones_are_mended() {
    let world = World::new();
    let read = |text| json!([["cat", "/package/a/b.txt", "=>", text]]);
    let first = world.runner(folder(&world, "first").into()).await;
    let stored = world
        .path("state/packages")
        .join(&first.package.digest()[7..]);
    let second = world.runner(folder(&world, "second").into()).await;
    assert_ne!(first.package.digest(), second.package.digest());

    age(&stored, 48 * 60);
    world.host.clear_expired().await.unwrap();
    first.check(read("first")).await;
    second.check(read("second")).await;

    fs::write(stored.join("assets/a/b.txt"), "fi").unwrap();
    world
        .runner(folder(&world, "first").into())
        .await
        .check(read("first"))
        .await;

    drop(first);
    age(&stored, 48 * 60);
    // A child that another test is forking shares our lock until it has started.
    while stored.exists() {
        world.host.clear_expired().await.unwrap();
    }
    assert_eq!(
        world.names("state/packages"),
        [&second.package.digest()[7..]]
    );
}

#[tokio::test]
async fn a_session_keeps_the_version_that_it_first_resolved() {
    let world = World::new();
    let asset = async |host: &Host, name, text| {
        let session = host.session(name).unwrap();
        let package = session.resolve(folder(&world, text)).await.unwrap();
        let grant = Default::default();
        Runner {
            package,
            session,
            grant,
        }
        .run(json!([["cat", "/package/a/b.txt"]]))
        .await
    };
    assert_eq!(asset(&world.host, "early", "first").await, json!(["first"]));

    age(
        &world
            .path("state/packages")
            .join(&world.names("state/packages")[0]),
        48 * 60,
    );
    let host = world.restarted();
    host.clear_expired().await.unwrap();
    assert_eq!(asset(&host, "early", "second").await, json!(["first"]));
    assert_eq!(asset(&host, "late", "second").await, json!(["second"]));

    let early = host.session("early").unwrap();
    let kept = early.resolve(folder(&world, "second")).await.unwrap();
    let gone = early
        .resolve(Source::path(world.path("gone")).name(kept.name()))
        .await;
    assert_eq!(gone.unwrap().digest(), kept.digest());

    early.delete().await.unwrap();
    assert_eq!(asset(&host, "early", "third").await, json!(["third"]));
}

#[test]
fn the_digest_of_a_bundle_never_changes() {
    let module = r#"(module (memory (export "memory") 1) (func (export "_start")))"#;
    let archive = Archive::empty().file("subako-package.json", MANIFEST);
    let source = archive
        .file("module.wasm", module)
        .file("assets/a", "b")
        .source();
    assert_eq!(
        source.inspect().unwrap().digest,
        "sha256:155597ab62ba94a58180ba320139486c1e7572a4940e5124dbc7d13240b9904b"
    );
}

#[test]
fn packing_is_reproducible() {
    let cli = Cli::new();
    let module = fs::read(guest_path("reactor-wat")).unwrap();
    for (dir, assets) in [("one", ["a", "b"]), ("two", ["b", "a"])] {
        cli.write(&format!("{dir}/subako-package.json"), MANIFEST);
        cli.write(&format!("{dir}/module.wasm"), &module);
        assets
            .iter()
            .for_each(|name| cli.write(&format!("{dir}/assets/{name}"), name));
        age(&cli.path(dir).join("assets").join(assets[0]), 600);
        cli.run(&["pack", dir, "-o", &format!("{dir}.tar.gz")]).ok();
    }
    let packed = |name| fs::read(cli.path(name)).unwrap();
    assert_eq!(packed("one.tar.gz"), packed("two.tar.gz"));
    let listed = Run::of(cli.command("tar", &["-tzf", "one.tar.gz"]), b"");
    assert_eq!(
        listed.ok(),
        "assets/a\nassets/b\nmodule.wasm\nsubako-package.json"
    );
    assert_eq!(cli.run(&["call", "one.tar.gz", "t.echo", "1"]).ok(), "1");

    cli.run(&["pack", "one", "-o", "one/module.wasm"])
        .failed(2, "the package itself");
    cli.run(&["pack", "one", "-o", "one/assets/a"])
        .failed(2, "among the package's assets");
    cli.run(&["pack", "%reactor-wat", "-o", "x"])
        .failed(2, "only a folder");
}

#[test]
fn the_check_sees_assets_and_no_volume_and_is_cached() {
    let cli = Cli::cold();
    cli.write("demo/subako-package.json", MANIFEST);
    cli.write("demo/assets/a", "");
    cli.write(
        "demo/module.wasm",
        fs::read(guest_path("fixture-files-native")).unwrap(),
    );
    let check = || cli.run(&["check", "demo", "--json"]).json(0)["tools"].clone();

    let tools = check();
    assert_contains(
        tools[0]["description"].as_str().unwrap(),
        r#"[["a"],"ENOENT"] at "#,
    );
    assert_eq!(tools[0]["title"], "Run");
    // The description has the time in it.
    assert_eq!(check(), tools);
    cli.write("demo/assets/b", "");
    assert_contains(
        check()[0]["description"].as_str().unwrap(),
        r#"[["a","b"],"#,
    );
    assert_contains(
        cli.run(&["check", "demo"]).ok(),
        "demo passes: native, 1 tool, sha256:",
    );
}
