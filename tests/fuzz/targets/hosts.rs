//! An origin means the same once printed, and a pattern with no `*` allows only itself.
#![no_main]

#[path = "../../../host/src/net/address.rs"]
mod address;
#[path = "../../../host/src/net/origin.rs"]
mod origin;

use origin::{HostPattern, Origin};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (granted, requested) = text.split_once(' ').unwrap_or((text, text));
    let (pattern, Ok(origin)) = (HostPattern::parse(granted), Origin::parse(requested)) else {
        return;
    };
    assert_eq!(Origin::parse(&origin.to_string()).as_ref(), Ok(&origin));
    if let Ok(pattern) = pattern
        && !granted.contains('*')
    {
        assert_eq!(pattern.matches(&origin), Origin::parse(granted) == Ok(origin));
    }
});
