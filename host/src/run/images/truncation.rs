//! Tells a file that was cut short. Decoders fill in what is missing, or stop after the first
//! frame, but a model API may refuse the file.

use image::ImageFormat;

pub(super) fn is_whole(bytes: &[u8], format: ImageFormat) -> bool {
    let has = |bytes: &[u8], end: &[u8]| bytes.windows(end.len()).rev().any(|found| found == end);
    match format {
        // Other data may follow the end, such as the film in a phone's photo.
        ImageFormat::Jpeg => jpeg_scans(bytes).is_some_and(|scans| has(scans, b"\xff\xd9")),
        ImageFormat::Png => has(bytes, b"\0\0\0\0IEND\xae\x42\x60\x82"),
        ImageFormat::Gif => read_gif(bytes).is_ok(),
        // The header of a WebP file has the length of the rest.
        _ => match bytes.split_first_chunk() {
            Some((&[_, _, _, _, a, b, c, d], rest)) => {
                rest.len() >= u32::from_le_bytes([a, b, c, d]) as usize
            }
            None => false,
        },
    }
}

/// Skips the segments before the first scan, because a thumbnail in them has an end of its own.
fn jpeg_scans(bytes: &[u8]) -> Option<&[u8]> {
    let mut rest = bytes.get(2..)?;
    loop {
        rest = match *rest {
            [0xff, 0xda, ..] => return Some(rest),
            [0xff, 0xc0..=0xfe, high, low, ..] => {
                rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..)?
            }
            _ => rest.get(1..)?,
        };
    }
}

fn read_gif(bytes: &[u8]) -> Result<(), gif::DecodingError> {
    let mut options = gif::DecodeOptions::new();
    options.skip_frame_decoding(true);
    let mut decoder = options.read_info(bytes)?;
    while decoder.next_frame_info()?.is_some() {}
    Ok(())
}
