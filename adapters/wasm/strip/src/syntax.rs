//! Places in a source, and the parser's errors.

use oxc::diagnostics::Diagnostics;

/// Finds the line of an offset, from 1.
pub struct Lines(Vec<usize>);

impl Lines {
    pub fn of(text: &str) -> Self {
        Lines(text.match_indices('\n').map(|(at, _)| at).collect())
    }

    pub fn line(&self, offset: u32) -> u32 {
        self.0.partition_point(|end| *end < offset as usize) as u32 + 1
    }
}

/// A warning counts too, because oxc warns when its output would not do what the source does.
pub fn check(path: &str, text: &str, found: &Diagnostics) -> Result<(), String> {
    let Some(error) = found.iter().next() else {
        return Ok(());
    };
    // Of "declared here" and "declared again here", the later is the mistake.
    let primary = error
        .labels
        .iter()
        .max_by_key(|label| (label.primary(), label.offset()));
    let before =
        &text[..text.floor_char_boundary(primary.map_or(0, |label| label.offset() as usize))];
    let line = before.split('\n').count();
    let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
    Err(format!("{path}:{line}:{column}: SyntaxError: {error}"))
}
