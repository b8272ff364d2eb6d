//! Checks one image, turns and scales it if it needs that, and fits it into a number of bytes.

use std::io::Cursor;

use fast_image_resize::images::{Image as Canvas, ImageRef};
use fast_image_resize::{FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer};
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{
    DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits, Rgb, RgbImage,
    RgbaImage,
};

use super::truncation::is_whole;
use crate::types::{self, Image, Reservation};

const LONG_EDGE: u32 = 2000;
const MAX_PIXELS: u64 = 64_000_000;
const MAX_DECODED_BYTES: u64 = 4 * MAX_PIXELS;
const JPEG_QUALITY: u8 = 85;
/// An image that must be smaller first loses quality, down to this, and only then pixels.
const LOW_JPEG_QUALITY: u8 = 65;
/// A model would make little of a smaller image.
const MIN_LONG_EDGE: u32 = 256;

/// `memory` grows by what the work needs.
pub(super) fn prepare(bytes: Vec<u8>, memory: &mut Reservation) -> Result<Image, String> {
    use ImageFormat::{Gif, Jpeg, Png, WebP};
    let Ok(format @ (Png | Jpeg | Gif | WebP)) = image::guess_format(&bytes) else {
        return Err("it is not a PNG, JPEG, GIF or WebP file".into());
    };
    // Even one that passes untouched: a broken image can fail a model's whole turn.
    let (mut image, orientation) = decode(&bytes, format, memory)?;
    if !is_whole(&bytes, format) {
        return Err("it cannot be decoded: the file is cut short".into());
    }

    let (mut format, mut data) = (format, bytes);
    let too_large = image.width().max(image.height()) > LONG_EDGE;
    if too_large || orientation != Orientation::NoTransforms {
        let opaque = !image.color().has_alpha();
        if too_large {
            image = shrink(&image.into_rgba8(), LONG_EDGE)
                .ok_or("it cannot be scaled")?
                .into();
        }
        image.apply_orientation(orientation);
        if opaque {
            image = image.into_rgb8().into();
        }
        let is_photo = opaque && matches!(format, Jpeg | WebP);
        (format, data) = encode(&image, is_photo).map_err(|error| error.to_string())?;
    }
    Ok(Image {
        mime_type: format.to_mime_type(),
        width: image.width(),
        height: image.height(),
        data,
    })
}

/// Encodes an image that has been prepared as a JPEG of at most `most` bytes.
pub(super) fn fit(bytes: &[u8], most: usize, memory: &mut Reservation) -> Option<Image> {
    let (whole, _) = decode(bytes, image::guess_format(bytes).ok()?, memory).ok()?;
    let whole = whole.into_rgba8();
    let (mut scaled, mut quality) = (None, JPEG_QUALITY);
    loop {
        let image = scaled.as_ref().unwrap_or(&whole);
        let (data, (width, height)) = (jpeg(image, quality).ok()?, image.dimensions());
        if data.len() <= most {
            let mime_type = ImageFormat::Jpeg.to_mime_type();
            return Some(Image {
                mime_type,
                width,
                height,
                data,
            });
        }
        if quality == LOW_JPEG_QUALITY {
            // The size follows the area, though not exactly.
            let ratio = 0.9 * (most as f64 / data.len() as f64).sqrt();
            let long_edge = (f64::from(width.max(height)) * ratio) as u32;
            if width.max(height) <= MIN_LONG_EDGE {
                return None;
            }
            scaled = Some(shrink(&whole, long_edge.max(MIN_LONG_EDGE))?);
        }
        quality = LOW_JPEG_QUALITY;
    }
}

fn decode(
    bytes: &[u8],
    format: ImageFormat,
    memory: &mut Reservation,
) -> Result<(DynamicImage, Orientation), String> {
    let broken = |error: ImageError| format!("it cannot be decoded: {error}");
    let mut limits = Limits::default();
    // Opening a PNG inflates its colour profile, before anything has been counted.
    limits.max_alloc = Some(types::Limits::IMAGE_SIZE.bytes() as u64);
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits.clone());

    let mut decoder = reader.into_decoder().map_err(broken)?;
    let (width, height) = decoder.dimensions();
    let pixels = u64::from(width) * u64::from(height);
    if pixels == 0 {
        return Err("it has no pixels".into());
    }
    if pixels > MAX_PIXELS || decoder.total_bytes() > MAX_DECODED_BYTES {
        let megapixels = MAX_PIXELS / 1_000_000;
        let limit = format!(
            "{megapixels} megapixels, or {} with 16 bits a channel",
            megapixels / 2
        );
        return Err(format!(
            "{width} x {height} is more than the limit of {limit}"
        ));
    }
    // A decoder's own buffers, or the copies that scaling makes, take twice the picture's size.
    let picture = decoder.total_bytes().max(4 * pixels) as usize;
    memory.grow(3 * picture).map_err(|busy| busy.to_string())?;
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    decoder.set_limits(limits).map_err(broken)?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    Ok((
        DynamicImage::from_decoder(decoder).map_err(broken)?,
        orientation,
    ))
}

fn shrink(image: &RgbaImage, long_edge: u32) -> Option<RgbaImage> {
    let long = u64::from(image.width().max(image.height()));
    let scale = |edge| ((u64::from(edge) * u64::from(long_edge) + long / 2) / long).max(1) as u32;
    let (width, height) = (scale(image.width()), scale(image.height()));

    let from = ImageRef::new(image.width(), image.height(), image, PixelType::U8x4).ok()?;
    let mut to = Canvas::new(width, height, PixelType::U8x4);
    // A filter's weights grow with the ratio, which a guest can make 32,000.
    let algorithm = ResizeAlg::SuperSampling(FilterType::CatmullRom, 4);
    let options = ResizeOptions::new().resize_alg(algorithm);
    Resizer::new().resize(&from, &mut to, &options).ok()?;
    RgbaImage::from_raw(width, height, to.into_vec())
}

fn encode(image: &DynamicImage, is_photo: bool) -> Result<(ImageFormat, Vec<u8>), ImageError> {
    if !is_photo {
        let mut data = Vec::new();
        image.write_to(Cursor::new(&mut data), ImageFormat::Png)?;
        if data.len() <= types::Limits::IMAGE_SIZE.bytes() {
            return Ok((ImageFormat::Png, data));
        }
    }
    Ok((ImageFormat::Jpeg, jpeg(&image.to_rgba8(), JPEG_QUALITY)?))
}

/// What is transparent becomes white. Its own colour is usually black, as is the drawing on it.
fn jpeg(image: &RgbaImage, quality: u8) -> Result<Vec<u8>, ImageError> {
    let opaque = RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image.get_pixel(x, y).0.map(u16::from);
        Rgb([red, green, blue].map(|part| 255 - ((255 - part) * alpha / 255) as u8))
    });
    let mut data = Vec::new();
    JpegEncoder::new_with_quality(&mut data, quality).encode_image(&opaque)?;
    Ok(data)
}
