//! QuickJS's stacks, and the places in an author's source that they stand for.
//!
//! A file's *positions* are a line and a column in its JavaScript, and then those in its source,
//! over and over. They count from 0. A file that was not changed has none.

/// The lines of a stack that are in files with `positions`, at their places in the source.
pub fn frames<P: AsRef<[u32]>>(stack: &str, positions: impl Fn(&str) -> Option<P>) -> Vec<String> {
    let locate = |frame: &str| {
        let (rest, column) = place(frame).rsplit_once(':')?;
        let (path, line) = rest.rsplit_once(':')?;
        let at = (line.parse().ok()?, column.parse().ok()?);
        let (line, column) = original(positions(path)?.as_ref(), at);
        Some(frame.replace(place(frame), &format!("{path}:{line}:{column}")))
    };
    stack.lines().filter_map(locate).collect()
}

/// The place in a frame, which is `at PLACE` or `at FUNCTION (PLACE)`.
pub fn place(frame: &str) -> &str {
    let frame = frame.trim().trim_start_matches("at ");
    let inner = || Some(frame.strip_suffix(')')?.split_once(" (")?.1);
    inner().unwrap_or(frame)
}

/// QuickJS counts from 1.
fn original(positions: &[u32], at: (u32, u32)) -> (u32, u32) {
    let (tokens, _) = positions.as_chunks::<4>();
    // A place in a line's indentation belongs to that line's first token.
    let mut on_line = tokens.iter().filter(|token| token[0] + 1 == at.0);
    let token = on_line
        .clone()
        .rfind(|token| token[1] < at.1)
        .or_else(|| on_line.next());
    let token = token.or_else(|| tokens.iter().rfind(|token| token[0] < at.0));
    token.map_or(at, |token| (token[2] + 1, token[3] + 1))
}
