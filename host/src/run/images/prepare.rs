//! Checks one image, and turns and scales it if it needs that.

use std::io::Cursor;

use fast_image_resize::images::{Image as Canvas, ImageRef};
use fast_image_resize::{FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer};
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits, RgbaImage};

use crate::types::{self, Image, Reservation};

const LONG_EDGE: u32 = 2000;
const MAX_PIXELS: u64 = 64_000_000;
const MAX_DECODED_BYTES: u64 = 4 * MAX_PIXELS;
const JPEG_QUALITY: u8 = 85;

/// `memory` grows by what the work needs.
pub(super) fn prepare(bytes: Vec<u8>, memory: &mut Reservation) -> Result<Image, String> {
    use ImageFormat::{Gif, Jpeg, Png, WebP};
    let Ok(format @ (Png | Jpeg | Gif | WebP)) = image::guess_format(&bytes) else {
        return Err("it is not a PNG, JPEG, GIF or WebP file".into());
    };
    // Even one that passes untouched: a broken image can fail a model's whole turn.
    let (mut image, orientation) = decode(&bytes, format, memory)?;

    let (mut format, mut data) = (format, bytes);
    let too_large = image.width().max(image.height()) > LONG_EDGE;
    if too_large || orientation != Orientation::NoTransforms {
        let opaque = !image.color().has_alpha();
        if too_large {
            image = shrink(image.into_rgba8())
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

fn decode(
    bytes: &[u8],
    format: ImageFormat,
    memory: &mut Reservation,
) -> Result<(DynamicImage, Orientation), String> {
    let broken = |error: ImageError| format!("it cannot be decoded: {error}");
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits);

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
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    Ok((
        DynamicImage::from_decoder(decoder).map_err(broken)?,
        orientation,
    ))
}

fn shrink(image: RgbaImage) -> Option<RgbaImage> {
    let long = u64::from(image.width().max(image.height()));
    let scale = |edge| ((u64::from(edge) * u64::from(LONG_EDGE) + long / 2) / long).max(1) as u32;
    let (width, height) = (scale(image.width()), scale(image.height()));

    let from = ImageRef::new(image.width(), image.height(), &image, PixelType::U8x4).ok()?;
    let mut to = Canvas::new(width, height, PixelType::U8x4);
    // A filter's weights grow with the ratio, which a guest can make 32,000.
    let algorithm = ResizeAlg::SuperSampling(FilterType::CatmullRom, 4);
    let options = ResizeOptions::new().resize_alg(algorithm);
    Resizer::new().resize(&from, &mut to, &options).ok()?;
    RgbaImage::from_raw(width, height, to.into_vec())
}

fn encode(image: &DynamicImage, is_photo: bool) -> Result<(ImageFormat, Vec<u8>), ImageError> {
    let mut data = Vec::new();
    if !is_photo {
        image.write_to(Cursor::new(&mut data), ImageFormat::Png)?;
        if data.len() <= types::Limits::IMAGE_SIZE.bytes() {
            return Ok((ImageFormat::Png, data));
        }
        data.clear();
    }
    JpegEncoder::new_with_quality(&mut data, JPEG_QUALITY).encode_image(&image.to_rgb8())?;
    Ok((ImageFormat::Jpeg, data))
}
