//! Writes a tool as a declaration, from its schemas. It is in the form that a script calls it in.

use std::cell::Cell;

use serde_json::Value;

use crate::granted::is_identifier;
use crate::{Language, Tool, quoted, shortened};

const MAX_BYTES: usize = 4 << 10;
const MAX_DESCRIPTION: usize = 1000;
const MAX_VALUES: usize = 40;
/// References can make a small schema stand for a vast type.
const MAX_STEPS: u32 = 5000;

/// A large schema is written to a lesser depth, until it fits.
pub fn declare(tool: &Tool, spelling: &str, language: Language) -> String {
    let parse = |schema: &str| serde_json::from_str(schema).unwrap_or(Value::Null);
    let (input, output) = (
        parse(&tool.input_schema),
        parse(tool.output_schema.as_deref().unwrap_or_default()),
    );
    let description = shortened(tool.description.trim(), MAX_DESCRIPTION);
    let mut text = String::new();
    for depth in [6, 3, 2, 1] {
        let writer = |root| Writer {
            root,
            language,
            steps: Cell::new(0),
        };
        let result = writer(&output).type_of(&output, depth, "");
        text = match language {
            Language::TypeScript => {
                let is_needed = input["required"]
                    .as_array()
                    .is_some_and(|names| !names.is_empty())
                    || input["type"] != "object";
                let args = writer(&input).type_of(&input, depth, "");
                format!(
                    "{}{spelling}(args{}: {args}): Promise<{result}>;",
                    comment(&description, ""),
                    if is_needed { "" } else { "?" }
                )
            }
            Language::Python => {
                let docstring = description
                    .replace('\\', "\\\\")
                    .replace('"', "'")
                    .replace('\n', "\n    ");
                format!(
                    "def {spelling}({}) -> {result}:\n    \"\"\"{docstring}\"\"\"",
                    writer(&input).parameters(depth)
                )
            }
        };
        if text.len() <= MAX_BYTES {
            break;
        }
    }
    shortened(&text, MAX_BYTES)
}

fn comment(text: &str, indent: &str) -> String {
    match text {
        "" => String::new(),
        _ => format!("{indent}/** {} */\n", text.replace("*/", "* /")),
    }
}

struct Writer<'a> {
    root: &'a Value,
    language: Language,
    steps: Cell<u32>,
}

struct Field<'a> {
    name: &'a str,
    type_: String,
    is_required: bool,
    /// What the type does not say, on one line.
    note: String,
}

impl<'a> Writer<'a> {
    fn either(&self, typescript: impl Into<String>, python: impl Into<String>) -> String {
        match self.language {
            Language::TypeScript => typescript.into(),
            Language::Python => python.into(),
        }
    }

    fn resolved(&self, schema: &'a Value) -> &'a Value {
        let target = schema["$ref"]
            .as_str()
            .and_then(|reference| self.root.pointer(reference.strip_prefix('#')?));
        target.unwrap_or(schema)
    }

    fn type_of(&self, schema: &'a Value, depth: u32, indent: &str) -> String {
        self.steps.set(self.steps.get() + 1);
        let schema = self.resolved(schema);
        let any = || self.either("any", "Any");
        if self.steps.get() > MAX_STEPS {
            return any();
        }
        let constant = schema.get("const").map(std::slice::from_ref);
        if let Some(values) = constant
            .or(schema["enum"].as_array().map(Vec::as_slice))
            .filter(|values| !values.is_empty())
        {
            let literals = Vec::from_iter(
                values
                    .iter()
                    .take(MAX_VALUES)
                    .map(|value| shortened(&self.literal(value), 100)),
            );
            let literals = [
                literals,
                Vec::from_iter((values.len() > MAX_VALUES).then(|| self.either("string", "..."))),
            ]
            .concat();
            return self.either(
                literals.join(" | "),
                format!("Literal[{}]", literals.join(", ")),
            );
        }
        let members = |key: &str| {
            schema[key]
                .as_array()
                .filter(|members| !members.is_empty() && schema.get("properties").is_none())
        };
        let join = |members: &'a Vec<Value>, separator| {
            let member = |member| {
                depth
                    .checked_sub(u32::from(is_composed(self.resolved(member))))
                    .map_or_else(any, |depth| self.type_of(member, depth, indent))
            };
            let mut types = Vec::from_iter(members.iter().map(member));
            types.dedup();
            types.join(separator)
        };
        if let Some(members) = members("anyOf").or(members("oneOf")) {
            return join(members, " | ");
        }
        if let Some(members) = members("allOf") {
            return join(members, " & ");
        }
        match &schema["type"] {
            Value::Array(names) if !names.is_empty() => {
                let named = names.iter().map(|name| {
                    self.named(name.as_str().unwrap_or_default(), schema, depth, indent)
                });
                Vec::from_iter(named).join(" | ")
            }
            Value::String(name) => self.named(name, schema, depth, indent),
            _ if schema.get("properties").is_some() => self.named("object", schema, depth, indent),
            _ => any(),
        }
    }

    fn named(&self, name: &str, schema: &'a Value, depth: u32, indent: &str) -> String {
        let inner = |schema| {
            depth.checked_sub(1).map_or_else(
                || self.either("any", "Any"),
                |depth| self.type_of(schema, depth, indent),
            )
        };
        match name {
            "string" => self.either("string", "str"),
            "integer" => self.either("number", "int"),
            "number" => self.either("number", "float"),
            "boolean" => self.either("boolean", "bool"),
            "null" => self.either("null", "None"),
            "array" => match schema["prefixItems"]
                .as_array()
                .or(schema["items"].as_array())
            {
                Some(items) => {
                    let items = Vec::from_iter(items.iter().map(inner)).join(", ");
                    self.either(format!("[{items}]"), format!("tuple[{items}]"))
                }
                None => {
                    let item = inner(&schema["items"]);
                    let is_word = item.chars().all(char::is_alphabetic);
                    self.either(
                        if is_word {
                            format!("{item}[]")
                        } else {
                            format!("Array<{item}>")
                        },
                        format!("list[{item}]"),
                    )
                }
            },
            "object" => match self.fields(schema, depth, indent) {
                fields if fields.is_empty() => {
                    let value = inner(&schema["additionalProperties"]);
                    self.either(
                        format!("Record<string, {value}>"),
                        format!("dict[str, {value}]"),
                    )
                }
                fields => self.record(&fields, indent),
            },
            _ => self.either("any", "Any"),
        }
    }

    fn literal(&self, value: &Value) -> String {
        match (self.language, value) {
            (Language::Python, Value::Null) => "None".into(),
            (Language::Python, Value::Bool(true)) => "True".into(),
            (Language::Python, Value::Bool(false)) => "False".into(),
            _ => value.to_string(),
        }
    }

    fn fields(&self, schema: &'a Value, depth: u32, indent: &str) -> Vec<Field<'a>> {
        let properties = schema["properties"].as_object().filter(|_| depth > 0);
        let field = |(name, property): (&'a String, &'a Value)| {
            let described = [property, self.resolved(property)]
                .into_iter()
                .find_map(|it| it["description"].as_str());
            let mut note = shortened(
                &Vec::from_iter(described.unwrap_or_default().split_whitespace()).join(" "),
                50 * depth as usize,
            );
            // The format of a number says only how wide it is.
            let format = (property["type"] == "string").then_some("format");
            for key in format.into_iter().chain(["minimum", "maximum", "default"]) {
                if let Some(value) = property.get(key).filter(|value| {
                    !value.is_null() && value.as_f64().is_none_or(|it| it.abs() < 1e15)
                }) {
                    note += &format!(" ({key}: {})", shortened(&self.literal(value), 60));
                }
            }
            Field {
                name,
                type_: self.type_of(property, depth - 1, &format!("{indent}  ")),
                is_required: is_required(schema, name),
                note: note.trim().into(),
            }
        };
        // A schema that is too large to write whole keeps what is required.
        let mut properties = Vec::from_iter(properties.into_iter().flatten());
        let most = 30 * depth as usize;
        if properties.len() > most {
            properties.sort_by_cached_key(|(name, _)| !is_required(schema, name));
        }
        properties.into_iter().take(most).map(field).collect()
    }

    /// In Python this is an inline `TypedDict`.
    fn record(&self, fields: &[Field<'_>], indent: &str) -> String {
        let members = fields.iter().map(
            |Field {
                 name,
                 type_,
                 is_required,
                 ..
             }| {
                let key = if is_identifier(name, self.language) {
                    name.to_string()
                } else {
                    quoted(name)
                };
                match is_required {
                    true => self.either(
                        format!("{key}: {type_}"),
                        format!("{}: {type_}", quoted(name)),
                    ),
                    false => self.either(
                        format!("{key}?: {type_}"),
                        format!("{}: NotRequired[{type_}]", quoted(name)),
                    ),
                }
            },
        );
        format!("{{{}}}", self.lay_out(members.collect(), fields, indent))
    }

    /// Puts members on one line, or with their notes on a line each.
    fn lay_out(&self, members: Vec<String>, fields: &[Field<'_>], indent: &str) -> String {
        if fields
            .iter()
            .all(|field| field.note.is_empty() && !field.type_.contains('\n'))
        {
            return members.join(", ");
        }
        let line = |(member, field): (&String, &Field<'_>)| match &*field.note {
            "" => format!("{indent}  {member},\n"),
            note => format!("{indent}  {member}, {} {note}\n", self.either("//", "#")),
        };
        format!(
            "\n{}{indent}",
            String::from_iter(members.iter().zip(fields).map(line))
        )
    }

    /// Python takes keywords, or one value if the names are not all identifiers.
    fn parameters(&self, depth: u32) -> String {
        let schema = self.resolved(self.root);
        let fields = self.fields(schema, depth, "");
        if fields.is_empty() && schema["properties"].is_object() {
            return String::new();
        }
        if fields.is_empty()
            || !fields
                .iter()
                .all(|field| is_identifier(field.name, self.language))
        {
            return format!("args: {}, /", self.type_of(schema, depth, ""));
        }
        let parameter = |field: &Field<'_>| {
            format!(
                "{}: {}{}",
                field.name,
                field.type_,
                if field.is_required { "" } else { " = ..." }
            )
        };
        let parameters = self.lay_out(fields.iter().map(parameter).collect(), &fields, "");
        format!(
            "*,{}{parameters}",
            if parameters.starts_with('\n') {
                ""
            } else {
                " "
            }
        )
    }
}

fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"]
        .as_array()
        .is_some_and(|names| names.iter().any(|it| it == name))
}

/// A schema that is made of others could be made of itself.
fn is_composed(schema: &Value) -> bool {
    ["anyOf", "oneOf", "allOf"]
        .iter()
        .any(|key| schema.get(key).is_some())
}
