//! An origin means the same once printed, and a pattern with no `*` allows only itself.
#![no_main]

use witling_protocol::origin::{HostPattern, Origin};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (granted, requested) = text.split_once(' ').unwrap_or((text, text));
    let (pattern, Ok(origin)) = (HostPattern::parse(granted), Origin::parse(requested)) else {
        return;
    };
    assert_eq!(Origin::parse(&origin.to_string()).as_ref(), Ok(&origin));
    if let Ok(pattern) = pattern
        && !granted.contains('*')
    {
        assert_eq!(
            pattern.matches(&origin),
            Origin::parse(granted) == Ok(origin)
        );
    }
});
