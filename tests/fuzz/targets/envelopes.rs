//! What is accepted as an envelope can be written and read back. Any reply is one.
#![no_main]

use witling_protocol::DEFAULT_PAYLOAD;
use witling_protocol::envelope::{Envelope, reply};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let wrap = |start: &str| [start.as_bytes(), bytes, b"}"].concat();
    for bytes in [
        bytes.into(),
        wrap(r#"{"result":"#),
        wrap(r#"{"error":"#),
        wrap(r#"{"tool":"#),
    ] {
        _ = witling_protocol::request::Request::parse(&bytes);
        if let Ok(envelope) = Envelope::parse(&bytes) {
            assert_eq!(
                Envelope::parse(reply(&envelope, DEFAULT_PAYLOAD).as_bytes()),
                Ok(envelope)
            );
        }
    }
    let any = Envelope::Result(String::from_utf8_lossy(bytes).into());
    assert!(Envelope::parse(reply(&any, DEFAULT_PAYLOAD).as_bytes()).is_ok());
});
