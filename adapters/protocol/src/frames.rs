//! A command's stdin and stdout, from its request line to its result frame.

use crate::envelope::Envelope;
use crate::input::Input;
use crate::json::quote;
use crate::lines::Lines;
use crate::{Size, Violation};

const CALL: &[u8] = b"\0embabel:call\0";
const RESULT: &[u8] = b"\0embabel:result\0";

/// How many payloads a guest may leave unread when it calls again.
const MAX_UNREAD: usize = 2;

/// A line that needs the outside world. A call is answered with an envelope.
pub enum Event<'a> {
    /// A line that is not a frame.
    Log(&'a [u8]),
    /// A request to the gateway.
    Call(&'a [u8]),
}

/// One run of a command.
pub struct Conversation {
    /// The request, and then the gateway's replies.
    pub stdin: Input,
    stdout: Lines,
    limit: Size,
    response: Option<Envelope>,
}

impl Conversation {
    /// Starts a conversation in which no frame may be larger than `limit`.
    pub fn new(limit: Size) -> Self {
        let stdout = Lines::new(RESULT.len() + limit.bytes());
        Conversation {
            stdin: Input::default(),
            stdout,
            limit,
            response: None,
        }
    }

    /// Puts the request on stdin. `key` is the member that names the function.
    pub fn request(&mut self, key: &str, function: &str, args: &str) {
        let (key, function) = (quote(key), quote(function));
        self.stdin
            .push_line(&["{", &key, ":", &function, r#","args":"#, args, "}"]);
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
            self.limit.check("the response is", response.len())?;
            self.response = Some(Envelope::parse(response)?);
            return Ok(());
        }
        let event = match line.strip_prefix(CALL) {
            Some(request) => {
                self.limit.check("the gateway request is", request.len())?;
                if self.stdin.unread().len() > MAX_UNREAD * self.limit.bytes() {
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
    use crate::DEFAULT_PAYLOAD;

    const MAX_PAYLOAD: usize = DEFAULT_PAYLOAD.bytes();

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
        let mut conversation = Conversation::new(DEFAULT_PAYLOAD);
        conversation.request("verb", "a\n.b", "{\r\n \"c\": \"\\n\"\r\n}");
        assert_eq!(
            conversation.stdin.unread(),
            b"{\"verb\":\"a\\n.b\",\"args\":{ \"c\": \"\\n\"}}\n"
        );
    }

    #[test]
    fn replies_queue_behind_what_is_unread() {
        let mut conversation = Conversation::new(DEFAULT_PAYLOAD);
        let calls = b"\0embabel:call\x0011\nlog\n\0embabel:call\x0022\n";
        conversation.write(calls, echo).unwrap();
        conversation.stdin.consume(1);
        conversation.write(b"\0embabel:call\x003\n", echo).unwrap();
        assert_eq!(conversation.stdin.unread(), b"1\n22\n3\n");
    }

    #[test]
    fn an_unterminated_result_counts_at_exit() {
        let mut conversation = Conversation::new(DEFAULT_PAYLOAD);
        let frame = b"\0embabel:result\0{\"result\":1}";
        conversation.write(frame, echo).unwrap();
        assert_eq!(conversation.finish(echo), Ok(Envelope::Result("1".into())));
    }

    #[test]
    fn an_endless_frame_is_stopped_before_it_ends() {
        for marker in [CALL, RESULT] {
            let mut conversation = Conversation::new(DEFAULT_PAYLOAD);
            conversation.write(marker, echo).unwrap();
            conversation.write(&[b' '; MAX_PAYLOAD], echo).unwrap();
            let outcome = conversation.write(b"   ", echo);
            assert!(matches!(outcome, Err(Violation::Output(_))));
        }
    }
}
