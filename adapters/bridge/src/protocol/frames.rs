//! A command's stdin and stdout, from its request line to its result frame.

use super::envelope::Envelope;
use super::input::Input;
use super::lines::Lines;
use super::{MAX_PAYLOAD, Violation, check_size, quote};

const CALL: &[u8] = b"\0embabel:call\0";
const RESULT: &[u8] = b"\0embabel:result\0";

/// How far a guest may fall behind with reading before it calls again.
const MAX_UNREAD: usize = 2 * MAX_PAYLOAD;

/// A line that needs the outside world. A call is answered with an envelope.
pub enum Event<'a> {
    Log(&'a [u8]),
    Call(&'a [u8]),
}

#[derive(Default)]
pub struct Conversation {
    pub stdin: Input,
    stdout: Lines<{ RESULT.len() + MAX_PAYLOAD }>,
    response: Option<Envelope>,
}

impl Conversation {
    pub fn request(&mut self, key: &str, function: &str, args: &str) {
        let (key, function) = (quote(key), quote(function));
        self.stdin.push_line(&["{", &key, ":", &function, r#","args":"#, args, "}"]);
    }

    /// Takes a write to stdout. The replies to its calls are on stdin when this
    /// returns.
    pub fn write(
        &mut self,
        mut bytes: &[u8],
        mut serve: impl FnMut(Event<'_>) -> Option<String>,
    ) -> Result<(), Violation> {
        while let Some(line) = self.stdout.next(&mut bytes) {
            self.line(&line, &mut serve)?;
        }
        Ok(())
    }

    /// Ends the conversation, once the guest has exited.
    pub fn finish(
        &mut self,
        serve: impl FnMut(Event<'_>) -> Option<String>,
    ) -> Result<Envelope, Violation> {
        if let Some(line) = self.stdout.finish() {
            self.line(&line, serve)?;
        }
        self.response.take().ok_or_else(|| {
            Violation::Protocol(
                r"the module exited without writing a result frame (\0embabel:result\0)".into(),
            )
        })
    }

    fn line(
        &mut self,
        line: &[u8],
        mut serve: impl FnMut(Event<'_>) -> Option<String>,
    ) -> Result<(), Violation> {
        if let Some(response) = line.strip_prefix(RESULT) {
            if self.response.is_some() {
                let message = "the module wrote a second result frame";
                return Err(Violation::Protocol(message.into()));
            }
            check_size("the response", response.len())?;
            self.response = Some(Envelope::parse(response)?);
            return Ok(());
        }
        let event = match line.strip_prefix(CALL) {
            Some(request) => {
                check_size("the gateway request", request.len())?;
                if self.stdin.unread().len() > MAX_UNREAD {
                    let message =
                        "the module keeps calling the gateway without reading the replies";
                    return Err(Violation::Protocol(message.into()));
                }
                Event::Call(request)
            }
            None => Event::Log(line),
        };
        if let Some(reply) = serve(event) {
            self.stdin.push_line(&[&reply]);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Replies to each call with its request.
    fn echo(event: Event<'_>) -> Option<String> {
        match event {
            Event::Call(request) => Some(String::from_utf8(request.to_vec()).unwrap()),
            Event::Log(line) => {
                assert!(!line.starts_with(CALL) && !line.starts_with(RESULT));
                None
            }
        }
    }

    #[test]
    fn the_request_is_one_line() {
        let mut conversation = Conversation::default();
        conversation.request("verb", "a\n.b", "{\r\n \"c\": \"\\n\"\r\n}");
        assert_eq!(
            conversation.stdin.unread(),
            b"{\"verb\":\"a\\n.b\",\"args\":{ \"c\": \"\\n\"}}\n"
        );
    }

    #[test]
    fn replies_queue_behind_what_is_unread() {
        let mut conversation = Conversation::default();
        let calls = b"\0embabel:call\x0011\nlog\n\0embabel:call\x0022\n";
        conversation.write(calls, echo).unwrap();
        conversation.stdin.consume(1);
        conversation.write(b"\0embabel:call\x003\n", echo).unwrap();
        assert_eq!(conversation.stdin.unread(), b"1\n22\n3\n");
    }

    #[test]
    fn an_unterminated_result_counts_at_exit() {
        let mut conversation = Conversation::default();
        let frame = b"\0embabel:result\0{\"result\":1}";
        conversation.write(frame, echo).unwrap();
        assert_eq!(conversation.finish(echo), Ok(Envelope::Result("1".into())));
    }

    #[test]
    fn an_endless_frame_is_stopped_before_it_ends() {
        for marker in [CALL, RESULT] {
            let mut conversation = Conversation::default();
            conversation.write(marker, echo).unwrap();
            conversation.write(&[b' '; MAX_PAYLOAD], echo).unwrap();
            let outcome = conversation.write(b"   ", echo);
            assert!(matches!(outcome, Err(Violation::Output(_))));
        }
    }
}
