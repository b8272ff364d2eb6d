//! The results of `tools/list` and `tools/call`.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use percent_encoding::percent_decode_str;

use super::object::Object;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// What a run of the module came to.
#[derive(Debug, PartialEq)]
pub enum Reply {
    /// The module's tools, from every page of its list.
    Tools(Vec<Tool>),
    /// A call that succeeded.
    Answer {
        /// The structured content, as JSON text.
        value: String,
        /// The rest of the content.
        blocks: Vec<Block>,
    },
    /// A call that failed, with its message.
    Error(String),
}

/// One listed tool.
#[derive(Debug, PartialEq)]
pub struct Tool {
    /// The name to call it by.
    pub name: String,
    /// What the tool does.
    pub description: String,
    /// The schema of its arguments, as JSON text.
    pub input_schema: String,
    /// The schema of its value, as JSON text.
    pub output_schema: Option<String>,
    /// Its other members, as the text of a JSON object.
    pub extra: Option<String>,
}

/// One block of an answer's content.
#[derive(Debug, PartialEq)]
pub enum Block {
    /// Plain text.
    Text(String),
    /// The path of an image on the volume.
    ImageFile(String),
    /// An encoded image.
    Image(Vec<u8>),
}

pub(super) fn tools(result: &Object<'_>) -> Result<Vec<Tool>, String> {
    let tools = result.objects("tools")?.into_iter();
    tools.map(tool).collect()
}

fn tool(mut object: Object<'_>) -> Result<Tool, String> {
    let input_schema = object.json("inputSchema");
    let mut tool = Tool {
        name: object.text("name").ok_or("a tool that has no name")?,
        description: object.text("description").unwrap_or_default(),
        input_schema: input_schema.unwrap_or(r#"{"type":"object"}"#).into(),
        output_schema: object.json("outputSchema").map(String::from),
        extra: None,
    };
    for key in ["name", "description", "inputSchema", "outputSchema"] {
        object.0.remove(key);
    }
    if !object.0.is_empty() {
        tool.extra = serde_json::to_string(&object.0).ok();
    }
    Ok(tool)
}

pub(super) fn call(result: &Object<'_>) -> Result<Reply, String> {
    let blocks = result.objects("content")?;
    let blocks = blocks.iter().map(block);
    if result.json("isError") == Some("true") {
        let lines = blocks.filter_map(|block| match block {
            Block::Text(text) => Some(text),
            _ => None,
        });
        return Ok(Reply::Error(lines.collect::<Vec<_>>().join("\n")));
    }
    // MCP has a server repeat its value as text, for clients that know no better.
    let value = result.0.get("structuredContent").map(|value| value.get());
    let repeats = |block: &Block| matches!(block, Block::Text(text) if Some(&**text) == value);
    Ok(Reply::Answer {
        value: value.unwrap_or("null").into(),
        blocks: blocks.filter(|block| !repeats(block)).collect(),
    })
}

fn block(block: &Object<'_>) -> Block {
    let member = |key| block.text(key).unwrap_or_default();
    let left_out = |what: &str, why| Block::Text(format!("[{what} is not shown: {why}]"));
    match &*member("type") {
        "text" => Block::Text(member("text")),
        "image" => match BASE64.decode(member("data")) {
            Ok(bytes) => Block::Image(bytes),
            Err(_) => left_out("an inline image", "its data is not base64"),
        },
        "resource_link" => match member("uri").strip_prefix("volume:///") {
            Some(path) => {
                let path = percent_decode_str(path).decode_utf8_lossy();
                Block::ImageFile(["/volume/", &path].concat())
            }
            None => left_out(&member("uri"), "it is not on the volume"),
        },
        kind => left_out(
            &format!("a block of type \"{kind}\""),
            "it is not text or an image",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(result: &str) -> Reply {
        call(&Object::parse(result).unwrap()).unwrap()
    }

    #[test]
    fn every_block_becomes_an_image_or_a_line() {
        let result = r#"{"structuredContent":{"a":1.10},"content":[
            {"type":"text","text":"{\"a\":1.10}"},
            {"type":"text","text":"more"},
            {"type":"resource_link","uri":"volume:///tmp/a%20b.png"},
            {"type":"image","data":"AQI"},
            {"type":"image","data":"!"},
            {"type":"resource_link","uri":"file:///etc/a.png"},
            {"type":"audio"}]}"#;
        let line = |text: &str| Block::Text(text.into());
        let blocks = vec![
            line("more"),
            Block::ImageFile("/volume/tmp/a b.png".into()),
            Block::Image(vec![1, 2]),
            line("[an inline image is not shown: its data is not base64]"),
            line("[file:///etc/a.png is not shown: it is not on the volume]"),
            line("[a block of type \"audio\" is not shown: it is not text or an image]"),
        ];
        let value = r#"{"a":1.10}"#.into();
        assert_eq!(reply(result), Reply::Answer { value, blocks });
    }

    #[test]
    fn an_errors_message_is_its_text() {
        let result = r#"{"isError":true,"content":[
            {"type":"text","text":"one"},{"type":"image","data":""},{"type":"text","text":"two"}]}"#;
        assert_eq!(reply(result), Reply::Error("one\ntwo".into()));
    }

    #[test]
    fn a_tool_keeps_the_members_that_we_do_not_know() {
        let tool = tool(Object::parse(r#"{"name":"a","title":"A","outputSchema":null}"#).unwrap());
        let Tool {
            output_schema,
            extra,
            ..
        } = tool.unwrap();
        assert_eq!(
            (output_schema, extra.as_deref()),
            (None, Some(r#"{"title":"A"}"#))
        );
    }
}
