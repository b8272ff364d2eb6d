//! A command's stdout means the same however its writes are split.
#![no_main]

use witling_protocol::DEFAULT_PAYLOAD;
use witling_protocol::frames::{Conversation, Event};

fn converse<'a>(mut writes: impl Iterator<Item = &'a [u8]>) -> (String, Vec<Vec<u8>>) {
    let (mut conversation, mut lines) = (Conversation::new(DEFAULT_PAYLOAD), Vec::new());
    let mut serve = |event: Event<'_>| {
        let (Event::Log(line) | Event::Call(line)) = event;
        lines.push(line.to_vec());
        matches!(event, Event::Call(_)).then(|| "{}".to_owned())
    };
    let written = writes.try_for_each(|bytes| conversation.write(bytes, &mut serve));
    let result = written.and_then(|()| conversation.finish(&mut serve));
    (format!("{result:?}"), lines)
}

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    // Two letters stand for the marks, which a fuzzer would be slow to find.
    let pieces = input.1.iter().flat_map(|byte| match byte {
        b'R' => &b"\0embabel:result\0"[..],
        b'C' => b"\0embabel:call\0",
        byte => std::slice::from_ref(byte),
    });
    let stdout: Vec<u8> = pieces.copied().collect();
    assert_eq!(
        converse([&*stdout].into_iter()),
        converse(stdout.chunks(usize::from(input.0) + 1))
    );
});
