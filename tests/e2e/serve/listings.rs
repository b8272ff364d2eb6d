//! Listings that every client takes, and calls and results that agree with them.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

#[tokio::test]
async fn a_listing_changes_and_what_worked_goes_on_working() {
    let count = json!({"properties": {"n": {"type": "integer", "maximum": u64::MAX}, "m": {"type": "string"}}});
    let tools =
        json!([{"name": "pick", "input": {"enum": ["a", "b"]}}, {"name": "count", "input": count}]);
    let cli = scripted("3d", tools);
    let served = Served::with(&cli, &["3d", "stunts.wat"]).await;
    let tools = &served.rpc("tools/list", json!({})).await["result"]["tools"];
    assert_eq!(names(tools), ["_3d__pick", "_3d__count", "stunts__call"]);
    assert_eq!(tools[0]["description"], "The tool pick of 3d.");
    assert_eq!(
        tools[1]["inputSchema"]["properties"]["n"],
        json!({"type": "integer"})
    );
    assert_eq!(
        tools[2]["inputSchema"]["properties"]["args"]["type"],
        "object"
    );
    for name in ["_3d__pick", "3d__pick"] {
        assert_eq!(said(&served.call(name, json!({"input": "a"})).await), "a");
    }
    assert_eq!(said(&served.call("3d__count", Value::Null).await), "{}");
    let sloppy = served.call("3d__count", json!({"m": null, "n": 6.0})).await;
    assert_eq!(said(&sloppy), r#"{"n":6}"#);
}

#[test]
fn check_refuses_an_invalid_schema_and_warns_of_what_clients_refuse() {
    let check = |tool: Value| scripted("p", json!([tool])).run(&["check", "scripted"]);
    for (side, property, part) in [
        (
            "input",
            json!({"type": "str"}),
            "input schema of a is not valid: at #/properties/x/type",
        ),
        (
            "input",
            json!({"pattern": "("}),
            "input schema of a is not valid",
        ),
        (
            "output",
            json!({"$ref": "#/$defs/none"}),
            "\"#/$defs/none\" leads to nothing",
        ),
    ] {
        check(json!({"name": "a", side: {"properties": {"x": property}}})).failed(2, part);
    }
    let quiet = check(json!({"name": "x".repeat(40)}));
    assert_eq!((quiet.code, &*quiet.stderr), (Some(0), ""));
    let warned = check(json!({"name": "x".repeat(41), "input": {"properties": {"a[b]": {}}}}));
    assert_contains(warned.ok(), "passes");
    assert_contains(&warned.stderr, "too long for a client that adds a prefix");
    assert_contains(&warned.stderr, "a property named \"a[b]\"");
}

#[tokio::test]
async fn the_structured_content_says_everything_and_fits_its_schema() {
    let properties = json!({"n": {"type": "integer"}, "s": {"type": "string"}});
    let output = json!({"type": "object", "properties": properties, "required": ["n"], "additionalProperties": false});
    let tools = json!([
        {"name": "echo", "output": output},
        {"name": "noted", "output": output, "texts": ["mind"], "images": ["/volume/tmp/none"]},
        {"name": "texts", "output": output, "value": null, "texts": ["only", "words"]},
    ]);
    let cli = scripted("p", tools);
    let served = Served::start(&cli).await;
    let listing = served.rpc("tools/list", json!({})).await;
    let schema = &listing["result"]["tools"][0]["outputSchema"];
    assert!(!jsonschema::is_valid(
        schema,
        &json!({"s": "n is required"})
    ));
    let structured = async |name, args| {
        let structured = served.call(name, args).await["structuredContent"].take();
        jsonschema::validate(schema, &structured).unwrap();
        structured
    };
    assert_eq!(
        structured("p__echo", json!({"n": 1, "s": null})).await,
        json!({"n": 1})
    );
    assert_eq!(
        structured("p__echo", json!({"n": "one"})).await,
        json!({"witling/text": r#"{"n":"one"}"#})
    );
    assert_eq!(
        structured("p__texts", json!({})).await,
        json!({"witling/text": "only\nwords"})
    );
    let missing = "[the image /volume/tmp/none is not shown: there is no such file]";
    assert_eq!(
        structured("p__noted", json!({"n": 1})).await,
        json!({"n": 1, "witling/notes": ["mind", missing]})
    );

    let large = structured("p__noted", json!({"n": 1, "s": "x".repeat(70_000)})).await;
    let preview = large["witling/text"].as_str().unwrap();
    assert!(preview.starts_with(r#"{"n":1,"s":"xxx"#) && large["witling/notes"][0] == "mind");
    assert_contains(preview, large["witling/saved"].as_str().unwrap());
}

#[tokio::test(flavor = "multi_thread")]
async fn large_images_are_encoded_again_until_all_of_them_fit() {
    let paths = ["noise", "small", "noise"].map(|name| format!("/volume/tmp/{name}"));
    let cli = scripted(
        "p",
        json!([{"name": "show", "value": null, "images": paths}]),
    );
    let mut rng = fastrand::Rng::with_seed(1);
    // The top is black and transparent, and the rest does not compress.
    let pixel = |_, y| {
        image::Rgba(if y < 100 {
            [0; 4]
        } else {
            [rng.u8(..), rng.u8(..), rng.u8(..), 255]
        })
    };
    let mut noise = std::io::Cursor::new(Vec::new());
    image::RgbaImage::from_fn(1200, 1000, pixel)
        .write_to(&mut noise, image::ImageFormat::Png)
        .unwrap();
    assert!(noise.get_ref().len() > 3 << 20);

    for (kib, keeps_size) in [(4096, true), (200, false)] {
        configure(
            &cli,
            &format!("packages.p.source = 'scripted'\nserve.result_total_kib = {kib}"),
        );
        let served = Served::start(&cli).await;
        served
            .put(
                "/sessions/default/volume/tmp/noise",
                noise.get_ref().clone(),
            )
            .await;
        served
            .put("/sessions/default/volume/tmp/small", png())
            .await;
        let result = served.call("p__show", json!({})).await;
        assert!(result.to_string().len() < kib << 10);
        let data = |index: usize| {
            BASE64_STANDARD
                .decode(result["content"][index]["data"].as_str().unwrap())
                .unwrap()
        };
        assert_eq!(data(1), png());
        for index in [0, 2] {
            let image = image::load_from_memory(&data(index)).unwrap().into_rgb8();
            assert_eq!(image.width() == 1200, keeps_size);
            assert!(image.get_pixel(0, 0).0.iter().all(|&part| part > 250));
        }
    }
}

#[tokio::test]
async fn a_page_of_files_fits_in_a_result_of_any_size() {
    for config in ["", "serve.result_text_kib = 2"] {
        let cli = configured(&format!("packages.files.source = 'files'\n{config}"));
        let served = Served::start(&cli).await;
        let path = format!("/volume/tmp/{}", "a".repeat(200));
        served
            .put(
                &format!("/sessions/default{path}"),
                "\"\u{1}é\n".repeat(50_000),
            )
            .await;
        for index in 0..20 {
            served
                .put(&format!("/sessions/default{path}{index}"), [0].to_vec())
                .await;
        }
        for (tool, args, member) in [
            (
                "files__read",
                json!({"path": path, "limit": 131_072}),
                "text",
            ),
            ("files__search", json!({"text": "é"}), "matches"),
            ("files__list", json!({"path": "/volume/tmp"}), "entries"),
        ] {
            let result = served.call(tool, args).await;
            assert!(
                result["structuredContent"].get(member).is_some(),
                "{tool}: {config}"
            );
        }
    }
}

#[tokio::test]
async fn a_package_can_be_both_listed_and_on_the_gateway() {
    let cli = configured("packages.wat.source = %reactor-wat");
    let served = Served::with(&cli, &["wat", "files", "--with=files"]).await;
    let relayed = upstreams::relay(&served, "files.list", json!({})).await;
    assert_eq!(relayed, served.call("files__list", json!({})).await);
}
