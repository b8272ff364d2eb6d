//! Registries and servers that no real one can be made to act like.

use std::net::{TcpListener, TcpStream};

use sha2::{Digest, Sha256};

use super::*;

/// Answers each request with what `answer` makes of its head, or never if that is empty.
fn mock(answer: impl Fn(&str) -> Vec<u8> + Send + 'static) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (host, heads) = (
        listener.local_addr().unwrap().to_string(),
        Arc::<Mutex<Vec<_>>>::default(),
    );
    let seen = heads.clone();
    std::thread::spawn(move || {
        let mut held = Vec::<TcpStream>::new();
        for mut stream in listener.incoming().flatten() {
            let mut first = [0];
            // This is how TLS begins.
            if stream.peek(&mut first).is_err() || first == [0x16] {
                continue;
            }
            let lines = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty());
            let head = Vec::from_iter(lines).join("\n");
            seen.lock().unwrap().push(head.clone());
            match answer(&head) {
                bytes if bytes.is_empty() => held.push(stream),
                bytes => _ = stream.write_all(&bytes),
            }
        }
    });
    (host, heads)
}

fn response(status: u16, header: &str, body: &[u8]) -> Vec<u8> {
    [
        format!(
            "HTTP/1.1 {status} -\r\nconnection: close\r\n{header}content-length: {}\r\n\r\n",
            body.len()
        )
        .as_bytes(),
        body,
    ]
    .concat()
}

fn module() -> Vec<u8> {
    wat::parse_file(guest_path("reactor-wat")).unwrap()
}

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(bytes))
}

fn manifest(size: usize) -> Vec<u8> {
    let layer = json!({"mediaType": "application/wasm", "digest": digest(&module()), "size": size});
    response(200, "", json!({"layers": [layer]}).to_string().as_bytes())
}

fn call(cli: &Cli, source: &str, flags: &[&str]) -> Run {
    let mut command = cli.command(WITLING, &[&["call", source, "t.echo", "7"], flags].concat());
    command.env("DOCKER_CONFIG", cli.path("docker"));
    Run::of(command, b"")
}

#[test]
fn a_token_is_got_for_a_challenge_and_follows_no_redirect() {
    let (storage, at_storage) = mock(|head| match head.contains("/again") {
        true => response(401, "www-authenticate: Basic realm=\"a\"\r\n", b""),
        false => response(200, "", &module()),
    });
    let (issuer, at_issuer) = mock(|_| response(200, "", br#"{"access_token": "granted"}"#));
    let challenge =
        format!("www-authenticate: Bearer realm=\"http://{issuer}/token\",service=\"a b\"\r\n");
    let (host, _) = mock(move |head| match head {
        _ if !head.contains("Bearer granted") => response(401, &challenge, b""),
        _ if head.contains("manifests/again") => {
            response(307, &format!("location: http://{storage}/again\r\n"), b"")
        }
        _ if head.contains("/manifests/") => manifest(module().len()),
        _ => response(307, &format!("location: http://{storage}/blob\r\n"), b""),
    });
    let cli = Cli::new();
    cli.write(
        "docker/config.json",
        json!({"auths": {&host: {"auth": "YWRhOm5v"}}}).to_string(),
    );
    assert_eq!(call(&cli, &format!("oci://{host}/a/b:1"), &[]).ok(), "7");
    call(&cli, &format!("oci://{host}/a/b:again"), &[]).failed(2, "401");
    let asked = at_issuer.lock().unwrap()[0].clone();
    assert!(
        asked.contains("?service=a+b&scope=repository%3Aa%2Fb%3Apull")
            && asked.contains("Basic YWRhOm5v"),
        "{asked}"
    );
    let heads = at_storage.lock().unwrap();
    assert!(
        heads.len() == 2 && !heads.concat().contains("authorization"),
        "{heads:?}"
    );
}

#[test]
fn a_registry_that_misbehaves_is_named_and_leaves_nothing() {
    let size = module().len();
    let mut altered = module();
    altered[size / 2] ^= 1;
    let mut cut = response(200, "", &module());
    cut.truncate(cut.len() - 9);
    for (manifest, blob, message) in [
        (
            manifest(size),
            response(200, "", &altered),
            "a layer with the wrong digest",
        ),
        (manifest(size), cut, "the download was cut off"),
        (
            manifest(size),
            response(200, "", &vec![0; size + 1]),
            "the limit",
        ),
        (
            manifest(1 << 40),
            vec![],
            "its layer is larger than the limit",
        ),
        (
            manifest(size),
            response(302, "location: http://192.0.2.1/\r\n", b""),
            "plain HTTP is only for loopback",
        ),
        (
            manifest(size),
            response(302, "location: /again\r\n", b""),
            "more than 5 redirects",
        ),
        (
            response(200, "", b"<html>"),
            vec![],
            "its manifest is not valid",
        ),
        (
            response(200, "", br#"{"manifests": [{}]}"#),
            vec![],
            "container image",
        ),
        (vec![], vec![], "timed out"),
    ] {
        let (host, _) = mock(move |head| {
            if head.contains("/manifests/") {
                manifest.clone()
            } else {
                blob.clone()
            }
        });
        let cli = configured(&format!("packages.a.source = 'oci://{host}/a:1'"));
        call(&cli, "a", &["--config", "witling.toml"]).failed(2, message);
        assert!(!cli.path("state/pulled").exists() && !cli.path("witling.lock").exists());
    }
    let (host, _) = mock(move |_| manifest(size));
    call(&Cli::new(), &format!("oci://{host}/a@{}", digest(b"")), &[])
        .failed(2, "a manifest with the wrong digest");
}

#[test]
fn a_url_needs_a_digest_and_is_then_kept() {
    let source = "export const a = () => 1";
    let (host, heads) = mock(move |head| {
        response(
            200,
            "",
            &if head.contains(".ts") {
                source.into()
            } else {
                module()
            },
        )
    });
    let (cli, url) = (Cli::new(), format!("http://{host}/a.wasm?token=secret"));
    call(&cli, &url, &[]).failed(2, "a.wasm: a URL needs a digest");
    call(&cli, &url, &["--digest", &digest(b"")]).failed(2, "it has the wrong digest");
    for _ in 0..2 {
        assert_eq!(
            call(&cli, &url, &["--digest", &digest(&module())]).ok(),
            "7"
        );
    }
    assert_eq!(heads.lock().unwrap().len(), 2);

    cli.write("one.ts", source);
    let local = cli.run(&["check", "one.ts", "--json"]).json(0);
    assert_eq!(
        cli.run(&[
            "call",
            &format!("http://{host}/one.ts"),
            "a",
            "--digest",
            local["digest"].as_str().unwrap()
        ])
        .ok(),
        "1"
    );
}
