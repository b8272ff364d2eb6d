//! What the model is shown of an outcome.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::log::Log;
use super::message;
use super::schemas::{NOTES, Output, SAVED, TEXT};
use crate::util::json::compact;
use crate::{
    Abi, Answer, Content, Crash, CrashKind, Error, Host, Image, Outcome, ServeConfig, Session,
};

/// How much is shown of a text that is saved.
const PREVIEW: usize = 2 << 10;
/// How long the images of one result may wait to be made smaller. All calls share the decoders.
const SHRINKING: Duration = Duration::from_secs(30);

pub(super) struct Presenter<'a> {
    pub(super) host: &'a Host,
    pub(super) log: &'a Log,
    pub(super) settings: &'a ServeConfig,
    pub(super) session: &'a Session,
    pub(super) abi: Abi,
    pub(super) output: Option<&'a Output>,
    /// Names the files that are saved.
    pub(super) id: &'a str,
}

impl Presenter<'_> {
    /// Fails only if there is no memory for checking the result.
    pub(super) async fn present(&self, outcome: &Outcome) -> Result<CallToolResult, Error> {
        let message = match outcome {
            Outcome::Ok(answer) => return self.answer(answer).await,
            Outcome::Error(message) | Outcome::Refused(message) => message.clone(),
            Outcome::Crash(crash) => stopped(crash, self.abi),
        };
        let (text, _) = self.fit(message, self.text_budget(), ".txt").await;
        Ok(CallToolResult::error(vec![ContentBlock::text(text)]))
    }

    /// Every text is sent twice: as a block, and in the structured content.
    fn text_budget(&self) -> usize {
        self.settings
            .result_text
            .min(self.settings.result_total / 2)
    }

    async fn answer(&self, answer: &Answer) -> Result<CallToolResult, Error> {
        let (text, suffix) = match answer.value.decode() {
            Ok(text) => (text, ".txt"),
            Err(_) => (answer.value.to_string(), ".json"),
        };
        let (text, saved) = self.fit(text, self.text_budget(), suffix).await;
        let mut blocks = Vec::new();
        if !answer.content.is_empty() {
            blocks = Box::pin(self.content(&answer.content, text.len())).await;
        }
        let text = Some(text).filter(|_| answer.value.as_str() != "null" || blocks.is_empty());
        let notes = blocks
            .iter()
            .filter_map(|block| Some(&*block.as_text()?.text));
        let structured = self
            .structured(answer, text.as_deref(), saved, notes.collect())
            .await?;

        blocks.splice(..0, text.map(ContentBlock::text));
        let mut result = CallToolResult::success(blocks);
        result.structured_content = structured.map(message::wrap);
        Ok(result)
    }

    /// Some clients show the model only this, so it says all that the blocks of text say.
    async fn structured(
        &self,
        answer: &Answer,
        text: Option<&str>,
        saved: Option<String>,
        notes: Vec<&str>,
    ) -> Result<Option<String>, Error> {
        let with_notes = |object| with_notes(object, &notes);
        if let Some(path) = saved {
            return Ok(Some(with_notes(
                json!({TEXT: text, SAVED: path}).to_string(),
            )));
        }
        let value = answer.value.as_str();
        let Some(output) = self.output else {
            let object = Some(value).filter(|value| value.starts_with('{'));
            return Ok(object.and_then(compact).map(with_notes));
        };
        let object = output.structure(value).as_deref().and_then(compact);
        if let Some(object) = object.map(with_notes)
            && output.admits(&object, self.host).await?
        {
            return Ok(Some(object));
        }
        // A client would fail the whole call for a value that does not fit.
        Ok(Some(match text {
            Some(text) => with_notes(json!({TEXT: text}).to_string()),
            None => json!({TEXT: notes.join("\n")}).to_string(),
        }))
    }

    /// The blocks that follow a value whose text has `used` bytes.
    async fn content(&self, content: &[Content], used: usize) -> Vec<ContentBlock> {
        let (mut texts, mut sizes) = (Vec::new(), Vec::new());
        for part in content {
            if let Content::Text(text) = part {
                texts.push(&**text);
            } else if let Content::Image(image) = part {
                sizes.push(image.data.len());
            }
        }
        let texts = texts.join("\n");
        let text_left = self.text_budget().saturating_sub(used);
        let left = self
            .settings
            .result_total
            .saturating_sub(2 * (used + texts.len().min(text_left)));
        // An image is sent in base64.
        let most = fair_share(sizes, left / 4 * 3);

        let until = Instant::now() + SHRINKING;
        let texts_fit = texts.len() <= text_left;
        let mut blocks = Vec::new();
        if !texts_fit {
            let (start, _) = self.fit(texts, text_left, "-text.txt").await;
            blocks.push(ContentBlock::text(start));
        }
        for (index, part) in content.iter().enumerate() {
            match part {
                Content::Text(text) if texts_fit => blocks.push(ContentBlock::text(text)),
                Content::Image(image) => blocks.push(self.image(image, index, most, until).await),
                _ => {}
            }
        }
        blocks
    }

    /// Shows `image` in `most` bytes, or else says where it is.
    async fn image(
        &self,
        image: &Image,
        index: usize,
        most: usize,
        until: Instant,
    ) -> ContentBlock {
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
        let show = |image: &Image| {
            ContentBlock::image(BASE64_STANDARD.encode(&image.data), image.mime_type)
        };
        if data.len() <= most {
            return show(image);
        }
        if Instant::now() < until
            && let Ok(Some(smaller)) = timeout_at(until, self.host.shrink_image(image, most)).await
        {
            return show(&smaller);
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

/// Adds a member to the compact text of an object, if there are any notes.
fn with_notes(mut object: String, notes: &[&str]) -> String {
    if notes.is_empty() {
        return object;
    }
    object.pop();
    let comma = if object == "{" { "" } else { "," };
    format!(r#"{object}{comma}"{NOTES}":{}}}"#, json!(notes))
}

/// The most that each of several things may have of `total`. What a small one leaves goes to the rest.
fn fair_share(mut sizes: Vec<usize>, mut total: usize) -> usize {
    sizes.sort_unstable();
    for (index, size) in sizes.iter().enumerate() {
        let share = total / (sizes.len() - index);
        if *size > share {
            return share;
        }
        total -= size;
    }
    usize::MAX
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
