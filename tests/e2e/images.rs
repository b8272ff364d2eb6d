//! Images in answers.

use std::io::Cursor;

use image::ImageFormat::{self, Gif, Jpeg, Png, WebP};
use image::{DynamicImage, GenericImageView, Rgb, RgbImage, RgbaImage};
use serde_json::{Value, json};
use witling::{Content, GatewayRequest, Grant, Image, Outcome, Report};

use crate::support::cli::Cli;
use crate::support::files::World;
use crate::support::{Expect, MIB, assert_contains};

/// Red on the left, and blue on the right.
fn picture(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let colour = |x, _| {
        Rgb(if x < width / 2 {
            [255, 0, 0]
        } else {
            [0, 0, 255]
        })
    };
    encode(&RgbImage::from_fn(width, height, colour).into(), format)
}

fn encode(image: &DynamicImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Vec::new();
    image.write_to(Cursor::new(&mut bytes), format).unwrap();
    bytes
}

fn content(report: Report) -> Vec<Content> {
    match report.outcome {
        Outcome::Ok(answer) => answer.content,
        other => panic!("{other}"),
    }
}

async fn show(bytes: &[u8]) -> Result<Image, String> {
    let (world, path) = (World::new(), "/volume/tmp/picture.txt");
    world
        .session
        .write(path, Cursor::new(bytes.to_vec()))
        .await
        .unwrap();
    let script = json!([["show", path], ["show-bytes", path]]);
    let report = world.native().await.call(&script).await;
    assert_eq!(report.value(), json!(["ok", "ok"]));
    match &content(report)[..] {
        [Content::Image(file), Content::Image(inline)] if file == inline => Ok(file.clone()),
        [Content::Text(file), Content::Text(_)] => Err(file.clone()),
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn one_that_needs_nothing_passes_untouched() {
    for format in [Png, Jpeg, Gif, WebP] {
        let bytes = picture(2000, 4, format);
        let image = show(&bytes).await.unwrap();
        assert_eq!(image.mime_type, format.to_mime_type());
        assert_eq!((image.width, image.height, image.data), (2000, 4, bytes));
    }
}

#[tokio::test]
async fn a_large_one_is_scaled_to_2000_on_its_long_edge() {
    for (format, from, to, mime_type) in [
        (Png, (2001, 1000), (2000, 1000), "image/png"),
        (Jpeg, (30, 3000), (20, 2000), "image/jpeg"),
        (Gif, (4000, 10), (2000, 5), "image/png"),
        (WebP, (4000, 10), (2000, 5), "image/jpeg"),
        (Png, (100_000, 1), (2000, 1), "image/png"),
    ] {
        let image = show(&picture(from.0, from.1, format)).await.unwrap();
        assert_eq!(
            ((image.width, image.height), image.mime_type),
            (to, mime_type)
        );
        let decoded = image::load_from_memory(&image.data).unwrap();
        assert_eq!(decoded.dimensions(), to);
        assert!(decoded.get_pixel(0, 0)[0] > 200 && decoded.get_pixel(to.0 - 1, 0)[2] > 200);
    }

    let clear = show(&encode(&RgbaImage::new(2400, 12).into(), WebP))
        .await
        .unwrap();
    assert_eq!(
        image::load_from_memory(&clear.data)
            .unwrap()
            .get_pixel(0, 0)[3],
        0
    );
}

#[tokio::test]
async fn a_photo_is_turned_upright() {
    // Orientation 6: the left edge is the top.
    let exif =
        b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    for (from, to) in [((64, 32), (32, 64)), ((4000, 32), (16, 2000))] {
        let plain = picture(from.0, from.1, Jpeg);
        let image = show(&[&plain[..2], exif, &plain[2..]].concat())
            .await
            .unwrap();
        let decoded = image::load_from_memory(&image.data).unwrap();
        assert_eq!(
            ((image.width, image.height), decoded.dimensions()),
            (to, to)
        );
        assert!(decoded.get_pixel(0, 0)[0] > 200 && decoded.get_pixel(0, to.1 - 1)[2] > 200);
    }
}

#[tokio::test]
async fn one_that_cannot_be_shown_becomes_a_line_that_says_why() {
    let png = picture(300, 300, Png);
    let padded = |len| [&png[..], &vec![0; len - png.len()]].concat();
    let mut png_bomb = png.clone();
    png_bomb[16..24].copy_from_slice(&[0, 0, 0x7f, 0xff, 0, 0, 0x7f, 0xff]);
    let sum = crc32fast::hash(&png_bomb[12..29]);
    png_bomb[29..33].copy_from_slice(&sum.to_be_bytes());
    let mut gif_bomb = picture(2, 2, Gif);
    gif_bomb[6..10].fill(0xff);

    show(&padded(10 * MIB)).await.unwrap();
    for (bytes, why) in [
        (padded(10 * MIB + 1), "larger than the limit of 10 MiB"),
        (b"<svg/>".to_vec(), "not a PNG, JPEG, GIF or WebP"),
        (Vec::new(), "not a PNG, JPEG, GIF or WebP"),
        (png[..png.len() / 2].to_vec(), "cannot be decoded"),
        (png_bomb, "32767 x 32767 is more than the limit"),
        (gif_bomb, "65535 x 65535 is more than the limit"),
    ] {
        let line = show(&bytes).await.unwrap_err();
        assert!(
            line.starts_with("[the image /volume/tmp/picture.txt is not shown: "),
            "{line}"
        );
        assert_contains(&line, why);
    }
}

#[tokio::test]
async fn only_what_the_call_could_open_is_read() {
    let world = World::new();
    let png = picture(2, 2, Png);
    world
        .session
        .write("/volume/data/a.png", Cursor::new(png.clone()))
        .await
        .unwrap();
    let outside = world.write("outside.png", &png);
    std::os::unix::fs::symlink(&outside, world.path("state/sessions/s/tmp/link")).unwrap();
    let runner = world.native().await;
    for (path, why) in [
        ("/volume/tmp/absent.png", "there is no such file"),
        ("/volume/tmp", "it is not a file"),
        ("/volume/data/a.png", "/volume/data is not granted"),
        ("/volume/tmp/../data/a.png", "leads out of its area"),
        ("/volume/tmp/link", "outside of the filesystem"),
        (outside.to_str().unwrap(), "not under /volume/tmp"),
    ] {
        let shown = content(runner.call(&json!([["show", path]])).await);
        assert_contains(&format!("{shown:?}"), why);
    }
}

#[tokio::test]
async fn twenty_are_shown_and_a_nested_calls_are_passed_on() {
    let world = World::new();
    let png = picture(2, 2, Png);
    world
        .session
        .write("/volume/tmp/a", Cursor::new(png.clone()))
        .await
        .unwrap();
    let runner = world.native().await.granted(Grant::new().allow_tools("*"));
    let inner = runner.package.clone();
    let gateway =
        move |request: GatewayRequest| inner.call("run", request.args().as_str()).into_future();
    let shows = Value::from(vec![json!(["show", "/volume/tmp/a"]); 21]);
    let shown = content(
        runner
            .call(&json!([["call", "inner", shows]]))
            .gateway(gateway)
            .await,
    );
    assert!(
        shown[..20]
            .iter()
            .all(|block| matches!(block, Content::Image(image) if image.data == png))
    );
    assert_contains(&format!("{:?}", &shown[20..]), "20 images at most");
}

#[test]
fn the_command_line_says_where_to_open_each() {
    let (cli, png) = (Cli::new(), picture(3, 2, Png));
    cli.pipe(&["volume", "put", "/volume/tmp/a", "-"], &png)
        .ok();
    let call = [
        "call",
        "%subako-rust",
        "show",
        r#"{"path": "/volume/tmp/a"}"#,
    ];
    let run = cli.run(&call);
    let saved = run
        .stderr
        .trim_end()
        .strip_prefix("image, 3 x 2: ")
        .unwrap();
    assert!(saved.ends_with(".png") && std::fs::read(saved).unwrap() == png);

    let data = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, png);
    assert_eq!(
        cli.run(&[&call[..], &["--json"]].concat()).json(0)["content"],
        json!([{"type": "image", "mimeType": "image/png", "width": 3, "height": 2, "data": data}])
    );
}

#[tokio::test]
async fn one_that_is_cut_short_becomes_a_note() {
    let mut animation = Vec::new();
    let frame = |shade| {
        image::Frame::new(RgbaImage::from_fn(64, 64, |x, y| {
            [x as u8, y as u8, shade, 255].into()
        }))
    };
    let mut encoder = image::codecs::gif::GifEncoder::new_with_speed(&mut animation, 30);
    encoder.encode_frames([0, 100, 200].map(frame)).unwrap();
    drop(encoder);
    // A thumbnail has an end of its own, and a phone puts a film after the photo's.
    let plain = picture(640, 480, Jpeg);
    let photo = [&plain[..2], b"\xff\xe1\0\x06\xff\xd8\xff\xd9", &plain[2..]].concat();
    assert!(
        show(&[&photo, &b"\xff\xda film"[..]].concat())
            .await
            .is_ok()
    );
    for whole in [
        photo,
        animation,
        picture(640, 480, Png),
        picture(640, 480, WebP),
    ] {
        assert!(show(&whole).await.is_ok());
        for len in [whole.len() * 3 / 4, whole.len() - 6] {
            assert_contains(&show(&whole[..len]).await.unwrap_err(), "cannot be decoded");
        }
    }
}
