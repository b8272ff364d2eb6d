//! What the model is shown of an outcome.

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::json;

use super::log::Log;
use super::message;
use super::schemas::{RESULT, SAVED};
use crate::{Abi, Answer, Content, Crash, CrashKind, Image, Outcome, ServeConfig, Session};

/// How much is shown of a text that is saved.
const PREVIEW: usize = 2 << 10;

pub(super) struct Presenter<'a> {
    pub(super) log: &'a Log,
    pub(super) settings: &'a ServeConfig,
    pub(super) session: &'a Session,
    pub(super) abi: Abi,
    pub(super) wraps_output: bool,
    /// Names the files that are saved.
    pub(super) id: &'a str,
}

impl Presenter<'_> {
    pub(super) async fn present(&self, outcome: &Outcome) -> CallToolResult {
        let message = match outcome {
            Outcome::Ok(answer) => return self.answer(answer).await,
            Outcome::Error(message) | Outcome::Refused(message) => message.clone(),
            Outcome::Crash(crash) => stopped(crash, self.abi),
        };
        let (text, _) = self.fit(message, self.text_budget(), ".txt").await;
        CallToolResult::error(vec![ContentBlock::text(text)])
    }

    /// A value is sent twice: as text, and as structured content.
    fn text_budget(&self) -> usize {
        self.settings
            .result_text
            .min(self.settings.result_total / 2)
    }

    async fn answer(&self, answer: &Answer) -> CallToolResult {
        let (text, suffix) = match answer.value.decode() {
            Ok(text) => (text, ".txt"),
            Err(_) => (answer.value.to_string(), ".json"),
        };
        let (text, saved) = self.fit(text, self.text_budget(), suffix).await;
        let structured = match saved {
            Some(path) => message::wrap(&json!({SAVED: path}).to_string()),
            None if self.wraps_output => {
                message::wrap(&format!(r#"{{"{RESULT}":{}}}"#, answer.value))
            }
            None if answer.value.as_str().starts_with('{') => message::wrap(answer.value.as_str()),
            None => None,
        };
        let text_left = self.text_budget().saturating_sub(text.len());
        let mut left = self.settings.result_total.saturating_sub(2 * text.len());
        let mut blocks = Vec::new();
        if answer.value.as_str() != "null" || answer.content.is_empty() {
            blocks.push(ContentBlock::text(text));
        }

        let texts = answer.content.iter().filter_map(|content| match content {
            Content::Text(text) => Some(&**text),
            _ => None,
        });
        let texts = texts.collect::<Vec<_>>().join("\n");
        let texts_fit = texts.len() <= text_left;
        left = left.saturating_sub(texts.len().min(text_left));
        if !texts_fit {
            blocks.push(ContentBlock::text(
                self.fit(texts, text_left, "-text.txt").await.0,
            ));
        }
        for (index, content) in answer.content.iter().enumerate() {
            match content {
                Content::Text(text) if texts_fit => blocks.push(ContentBlock::text(text)),
                Content::Image(image) => blocks.push(self.image(image, index, &mut left).await),
                _ => {}
            }
        }
        let mut result = CallToolResult::success(blocks);
        result.structured_content = structured;
        result
    }

    async fn image(&self, image: &Image, index: usize, left: &mut usize) -> ContentBlock {
        let Image {
            mime_type,
            width,
            height,
            data,
            ..
        } = image;
        let what = format!("An image ({mime_type}, {width} by {height})");
        if !self.settings.images {
            return ContentBlock::text(format!(
                "[{what} is not shown: this model does not read images.]"
            ));
        }
        if let Some(rest) = left.checked_sub(data.len().div_ceil(3) * 4) {
            *left = rest;
            return ContentBlock::image(BASE64_STANDARD.encode(data), *mime_type);
        }
        let suffix = format!("-{index}.{}", mime_type.trim_start_matches("image/"));
        ContentBlock::text(match self.save(&suffix, data.clone()).await {
            Ok(path) => format!("[{what} does not fit in this result. It is saved at {path}]"),
            Err(why) => {
                format!("[{what} does not fit in this result, and could not be saved: {why}]")
            }
        })
    }

    /// The text, or else its start with a note, and the path of the whole, which is
    /// empty if it could not be saved.
    async fn fit(&self, text: String, budget: usize, suffix: &str) -> (String, Option<String>) {
        if text.len() <= budget {
            return (text, None);
        }
        let start = text[..text.floor_char_boundary(PREVIEW.min(budget / 2))].to_owned();
        let note = format!("{start}\n[This is the start of {} bytes", text.len());
        match self.save(suffix, text.into()).await {
            Ok(path) => (format!("{note}. The whole is saved at {path}]"), Some(path)),
            Err(why) => (
                format!("{note}. The whole could not be saved: {why}]"),
                Some(String::new()),
            ),
        }
    }

    async fn save(&self, suffix: &str, bytes: Vec<u8>) -> Result<String, String> {
        let path = format!("/volume/tmp/results/{}{suffix}", self.id);
        let save = async {
            self.session
                .create(&path)
                .await?
                .append(bytes)
                .await?
                .finish()
                .await
        };
        Box::pin(save)
            .await
            .map_err(|error| self.log.explain(&error))?;
        Ok(path)
    }
}

/// A crash's own message is for the operator, unless it names a limit or comes from
/// an ABI whose hosts have always passed it on.
fn stopped(crash: &Crash, abi: Abi) -> String {
    let message = crash.summary();
    let says_why = matches!(
        abi,
        Abi::Reactor | Abi::Command | Abi::CommandVerb | Abi::Script
    );
    let mut text = match crash.kind {
        CrashKind::Memory if !says_why => {
            format!(
                "The function stopped: {}",
                crash.memory_refusal().unwrap_or(message)
            )
        }
        CrashKind::Trap | CrashKind::Exit | CrashKind::Protocol if !says_why => {
            "The function stopped.".into()
        }
        _ => format!("The function stopped: {message}"),
    };
    if !crash.stderr.trim().is_empty() {
        text = format!(
            "{text}\n\nThe end of its stderr:\n{}",
            crash.stderr.trim_end()
        );
    }
    text
}
