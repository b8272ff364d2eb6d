//! Schemas from type hints and docstrings, and how arguments are checked and converted.

use serde_json::{Value, json};
use witling::{CrashKind, Json};

use super::{package, project};
use crate::support::{Expect, assert_contains};

fn parsed(schema: &Json) -> Value {
    serde_json::from_str(schema.as_str()).unwrap()
}

const TYPES: &str = r#"
import enum
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Literal, NamedTuple, NotRequired, TypedDict

class Size(enum.Enum):
    SMALL = "s"
    LARGE = "l"

@dataclass
class Line:
    sku: str
    count: int = 1
    tags: list[str] = field(default_factory=list)

class Options(TypedDict):
    """How to ship."""
    fast: bool
    note: NotRequired[str]

class Point(NamedTuple):
    x: int
    y: int

@dataclass
class Page[T]:
    items: list[T]

@dataclass
class Tree:
    children: list[Tree]

type Ids = list[int]
"#;

#[tokio::test]
async fn hints_become_schemas_and_convert_values() {
    let integer = json!({"type": "integer"});
    let string = json!({"type": "string"});
    let list = |items: &Value| json!({"type": "array", "items": items});
    let object = |properties: Value, required: &str| json!({"type": "object", "properties": properties, "required": [required], "additionalProperties": false});
    let mut options = object(json!({"fast": {"type": "boolean"}, "note": string}), "fast");
    options["description"] = "How to ship.".into();
    let pair =
        json!({"type": "array", "minItems": 2, "maxItems": 2, "prefixItems": [integer, integer]});
    let cases = [
        ("int", integer.clone(), json!(6.0), "6"),
        ("float", json!({"type": "number"}), json!(6), "6.0"),
        (
            "str | None",
            json!({"anyOf": [string, {"type": "null"}]}),
            json!(null),
            "None",
        ),
        ("Ids", list(&integer), json!([1]), "[1]"),
        ("set[int]", list(&integer), json!([1, 1]), "{1}"),
        ("tuple[int, ...]", list(&integer), json!([1]), "(1,)"),
        ("tuple[int, int]", pair.clone(), json!([1, 2]), "(1, 2)"),
        ("Point", pair, json!([1, 2]), "Point(x=1, y=2)"),
        (
            "dict[str, int]",
            json!({"type": "object", "additionalProperties": integer}),
            json!({"a": 1}),
            "{'a': 1}",
        ),
        (
            "Literal[1, 2]",
            json!({"type": "integer", "enum": [1, 2]}),
            json!(2),
            "2",
        ),
        (
            "Size",
            json!({"type": "string", "enum": ["s", "l"]}),
            json!("l"),
            "<Size.LARGE: 'l'>",
        ),
        (
            "date",
            json!({"type": "string", "format": "date"}),
            json!("2024-02-29"),
            "datetime.date(2024, 2, 29)",
        ),
        (
            "datetime",
            json!({"type": "string", "format": "date-time"}),
            json!("2024-02-29T01:02:00Z"),
            "datetime.datetime(2024, 2, 29, 1, 2, tzinfo=datetime.timezone.utc)",
        ),
        (
            "Annotated[str, 'Who.']",
            json!({"type": "string", "description": "Who."}),
            json!("é"),
            "'é'",
        ),
        (
            "Line",
            object(
                json!({"sku": string, "count": {"type": "integer", "default": 1}, "tags": list(&string)}),
                "sku",
            ),
            json!({"sku": "a", "count": null}),
            "Line(sku='a', count=1, tags=[])",
        ),
        ("Options", options, json!({"fast": true}), "{'fast': True}"),
        (
            "Page[int]",
            object(json!({"items": list(&integer)}), "items"),
            json!({"items": [1]}),
            "Page(items=[1])",
        ),
        (
            "Tree",
            object(
                json!({"children": list(&json!({"$ref": "#/$defs/Tree"}))}),
                "children",
            ),
            json!({"children": [{"children": []}]}),
            "Tree(children=[Tree(children=[])])",
        ),
    ];
    let tools = cases
        .iter()
        .enumerate()
        .map(|(n, (hint, ..))| format!("@tool\ndef t{n}(it: {hint}): return repr(it)\n"));
    let package = package(&format!("{TYPES}{}", String::from_iter(tools))).await;
    assert_eq!(package.warnings(), [""; 0]);
    for (tool, (hint, schema, given, converted)) in package.tools().await.unwrap().iter().zip(cases)
    {
        assert_eq!(
            parsed(&tool.input_schema)["properties"]["it"],
            schema,
            "{hint}"
        );
        assert_eq!(
            package
                .call(&tool.name, json!({"it": given}).to_string())
                .await
                .value(),
            converted
        );
    }
}

#[tokio::test]
async fn arguments_that_do_not_fit_are_refused_with_their_path() {
    let source = format!(
        "{TYPES}\n@tool\ndef run(n: int, lines: list[Line] | None = None, day: date = None, size: Size = Size.SMALL): ..."
    );
    let package = package(&source).await;
    for (args, message) in [
        (json!([]), "args: expected object, and got array"),
        (json!({}), r#"args: "n" is a required property"#),
        (
            json!({"n": true}),
            "args.n: expected integer, and got boolean",
        ),
        (json!({"n": 1.5}), "args.n: expected integer, and got 1.5"),
        (
            json!({"n": 1, "m": 1}),
            r#"args: "m" is not a property; there are n, lines, day, size"#,
        ),
        (
            json!({"n": 1, "lines": [{"sku": "a"}, {"sku": 1}]}),
            "args.lines[1].sku: expected string",
        ),
        (
            json!({"n": 1, "day": "soon"}),
            r#"args.day: "soon" is not a valid date"#,
        ),
        (
            json!({"n": 1, "size": "m"}),
            r#"args.size: expected one of ["s","l"]"#,
        ),
    ] {
        package.call("run", args.to_string()).await.refused(message);
    }
    package
        .call("other", "{}")
        .await
        .refused("there is no tool named other; there are run");
}

#[tokio::test]
async fn each_style_of_docstring_describes_the_parameters() {
    for section in [
        "Args:\n        query (str): What to\n            find.\n        limit: How many.",
        "Parameters\n    ----------\n    query : str\n        What to find.\n    limit : int\n        How many.",
        ":param str query: What to find.\n    :type query: str\n    :param limit: How many.",
    ] {
        let source = format!(
            "@tool(title='Find')\ndef find(query: str, limit: int = 10):\n    '''Finds things.\n\n    {section}\n    '''"
        );
        let package = package(&source).await;
        let tool = &package.tools().await.unwrap()[0];
        assert_eq!(
            (&*tool.description, tool.extra["title"].as_str()),
            ("Finds things.", r#""Find""#)
        );
        let properties = json!({
            "query": {"type": "string", "description": "What to find."},
            "limit": {"type": "integer", "description": "How many.", "default": 10},
        });
        assert_eq!(
            parsed(&tool.input_schema)["properties"],
            properties,
            "{section}"
        );
    }
}

#[tokio::test]
async fn the_return_hint_is_the_schema_of_the_value() {
    let source = format!(
        "{TYPES}\n@tool\ndef good() -> Answer[dict[str, Line | date | Size | Decimal]]:
            return answer({{'a': Line('a'), 'b': date(2024, 1, 2), 'c': Size.SMALL, 'd': Decimal('1.50')}}).with_text('Done.')
@tool\ndef bad() -> list[int]: return ['a']
@tool\ndef odd(): return float('nan')"
    );
    let package = package(&source).await;
    let tools = package.tools().await.unwrap();
    assert_eq!(
        parsed(tools[1].output_schema.as_ref().unwrap()),
        json!({"type": "array", "items": {"type": "integer"}})
    );
    assert!(tools[2].output_schema.is_none());
    let value = json!({"a": {"sku": "a", "count": 1, "tags": []}, "b": "2024-01-02", "c": "s", "d": "1.50"});
    assert_eq!(package.call("good", "{}").await.value(), value);
    package
        .call("bad", "{}")
        .await
        .crashed(CrashKind::Protocol, "value[0]: expected integer");
    assert_contains(
        package.call("odd", "{}").await.error(),
        "not JSON compliant",
    );
}

#[tokio::test]
async fn a_hint_with_no_schema_is_a_warning_and_a_wrong_one_is_refused() {
    let package = package("@tool\ndef run(data: bytes): return data").await;
    assert_eq!(
        package.warnings(),
        [
            "report.py:2: the type `bytes` cannot be put as a JSON Schema, so run takes any value there"
        ]
    );
    for (source, message) in [
        (
            "@tool\ndef run(a: Missing): ...",
            "report.py:2: the hints of run cannot be used: name 'Missing' is not defined",
        ),
        (
            "@tool\ndef run(*args): ...",
            "cannot take `*args` by position",
        ),
        (
            "tool(lambda: 1); tool(lambda: 2)",
            "two tools are named <lambda>",
        ),
        ("def run(): ...", "it has no tools"),
    ] {
        assert_contains(&project(source).await.error().await, message);
    }
}
