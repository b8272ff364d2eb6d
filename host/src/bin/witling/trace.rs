//! What `--trace` prints.

use witling::Event;

use crate::output;

/// The most of a payload that a line shows.
const TRACE_WIDTH: usize = 400;

pub(crate) fn print(event: &Event<'_>) {
    let (kind, depth, text, elapsed) = match *event {
        Event::Gateway {
            depth,
            tool,
            args,
            outcome,
            elapsed,
            ..
        } => {
            let (args, outcome) = (shorten(args), shorten(&outcome.to_string()));
            (
                "gateway",
                depth,
                format!("{tool} {args} -> {outcome}"),
                elapsed,
            )
        }
        Event::Request {
            depth,
            method,
            origin,
            status,
            error,
            sent,
            received,
            elapsed,
            ..
        } => {
            let answer =
                status.map(|status| format!("{status}, {sent} bytes sent, {received} received"));
            let outcome: Vec<_> = answer.as_deref().into_iter().chain(error).collect();
            (
                "http",
                depth,
                format!("{} {origin} -> {}", shorten(method), outcome.join("; ")),
                elapsed,
            )
        }
        _ => return,
    };
    output::note(&format!(
        "{kind}: {}{text} ({elapsed:.1?})",
        "  ".repeat(depth)
    ));
}

fn shorten(text: &str) -> String {
    match text.floor_char_boundary(TRACE_WIDTH) {
        end if end < text.len() => format!("{}... [{} bytes]", &text[..end], text.len()),
        _ => text.into(),
    }
}
