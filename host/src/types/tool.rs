//! What a package offers: its tools, and the schedules that a realm asks for.

use std::collections::BTreeMap;

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use super::Json;

/// A tool that a package offers. It serialises as a tool of MCP.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tool {
    /// The name to call it by.
    pub name: String,
    /// What it does, for the model.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub input_schema: Json,
    /// The JSON Schema of its value, if that is known.
    pub output_schema: Option<Json>,
    /// Further members of an MCP tool, such as `title` and `annotations`.
    pub extra: BTreeMap<String, Json>,
}

impl Tool {
    /// A tool with no output schema.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        input_schema: Json,
    ) -> Self {
        Tool {
            name: name.into(),
            description: description.into(),
            input_schema,
            output_schema: None,
            extra: BTreeMap::new(),
        }
    }

    /// Reads back what a list of tools serialises as.
    pub(crate) fn parse_list(json: &[u8]) -> Option<Vec<Tool>> {
        let tools: Vec<BTreeMap<String, Json>> = serde_json::from_slice(json).ok()?;
        let tools = tools.into_iter().map(|mut members| {
            Some(Tool {
                name: members.remove("name")?.decode().ok()?,
                description: members.remove("description")?.decode().ok()?,
                input_schema: members.remove("inputSchema")?,
                output_schema: members.remove("outputSchema"),
                extra: members,
            })
        });
        tools.collect()
    }
}

impl Serialize for Tool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        const OWN: [&str; 4] = ["name", "description", "inputSchema", "outputSchema"];
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("name", &self.name)?;
        map.serialize_entry("description", &self.description)?;
        map.serialize_entry("inputSchema", &self.input_schema)?;
        if let Some(schema) = &self.output_schema {
            map.serialize_entry("outputSchema", schema)?;
        }
        // A guest must not show a client another name than the one we checked.
        for (key, value) in &self.extra {
            if !OWN.contains(&key.as_str()) {
                map.serialize_entry(key, value)?;
            }
        }
        map.end()
    }
}

/// A time at which a realm would like a handler to run. witling runs none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Schedule {
    /// The tool or handler, as the realm names it.
    pub name: String,
    /// When, as the realm wrote it.
    pub cron: String,
}
