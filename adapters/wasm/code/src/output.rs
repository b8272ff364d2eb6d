//! Cuts what a script printed to a size that a model can read.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::Write;

use crate::scripts::Transcript;

const MOST_SHOWN: usize = 16 << 10;
const FOLDER: &str = "/volume/tmp/results";

/// Gives the output, or its two ends with a note of where the whole has been saved. `payload` is the
/// limit on the answer that it will be part of.
pub fn shown(transcript: &Transcript, payload: usize) -> String {
    let Transcript {
        printed,
        lost,
        last_printed,
        ..
    } = transcript;
    let gap = match lost {
        0 => String::new(),
        _ => format!("\n[{lost} bytes were not kept.]\n"),
    };
    let pieces = [printed, gap.as_bytes(), last_printed];
    // JSON can take six bytes for one.
    let half = MOST_SHOWN.min(payload / 12) / 2;
    let length: usize = pieces.iter().map(|piece| piece.len()).sum();
    if length <= 2 * half {
        return as_text(&pieces.concat());
    }
    let start = &printed[..half.min(printed.len())];
    let start = start
        .iter()
        .rposition(|byte| *byte == b'\n')
        .map_or(start, |at| &start[..at]);
    let last = [
        &printed[printed.len().saturating_sub(half).max(start.len())..],
        gap.as_bytes(),
        last_printed,
    ]
    .concat();
    let end = &last[last.len().saturating_sub(half)..];
    let end = end
        .trim_ascii_end()
        .iter()
        .position(|byte| *byte == b'\n')
        .map_or(end, |at| &end[at + 1..]);

    let path = format!(
        "{FOLDER}/output-{:08x}.txt",
        RandomState::new().hash_one(()) as u32
    );
    let write = |mut file: File| pieces.iter().try_for_each(|piece| file.write_all(piece));
    let saved = match fs::create_dir_all(FOLDER)
        .and_then(|()| File::create(&path))
        .and_then(write)
    {
        Ok(()) if *lost == 0 => format!("The whole is saved at {path}"),
        Ok(()) => format!(
            "The first {} bytes and the end are saved at {path}",
            printed.len()
        ),
        Err(error) => format!("The whole could not be saved: {error}"),
    };
    let left_out = ((printed.len() + last_printed.len()) as u64 + lost)
        .saturating_sub((start.len() + end.len()) as u64);
    format!(
        "{}\n[{left_out} bytes are left out. {saved}]\n{}",
        as_text(start),
        as_text(end)
    )
}

/// A stack that the script printed has the runner's own frames in it.
fn as_text(bytes: &[u8]) -> String {
    let is_ours = |line: &str| line.starts_with("    at ") && line.contains("witling-runner.ts:");
    String::from_utf8_lossy(bytes)
        .split_inclusive('\n')
        .filter(|line| !is_ours(line))
        .collect()
}
