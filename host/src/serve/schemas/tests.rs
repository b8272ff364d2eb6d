//! Whatever a package's schema, the listed one keeps the clients' rules and takes what it took.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Input, NOTES, Output, SAVED, TEXT};
use crate::util::schema::{Compiler, Members, list, subschemas, with_compiler};

const NAMES: [&str; 5] = ["a", "b", "input", "$ref", "a/b"];
const TYPES: [&str; 7] = [
    "object", "array", "string", "number", "integer", "boolean", "null",
];
const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";

/// Checks the rules of one part of a listed schema, and of all the parts within it.
fn check_rules(schema: &mut Value, root: &Value) {
    let has_type = |name| schema["type"] == name || list(&schema["type"]).contains(&json!(name));
    assert!(
        !has_type("object") || schema["properties"].is_object(),
        "{schema}"
    );
    assert!(
        !has_type("array") || schema["items"].is_object(),
        "{schema}"
    );
    for (_, property) in schema["properties"].as_object().into_iter().flatten() {
        assert!(property.get("type").is_some(), "{schema}");
    }
    for (keyword, value) in schema.as_object().unwrap() {
        assert!(
            value
                .as_f64()
                .is_none_or(|number| number.abs() <= 2_f64.powi(53)),
            "{schema}"
        );
        assert!(keyword != "description" || value != "", "{schema}");
        assert!(keyword != "$id" && keyword != "$schema", "{schema}");
    }
    if let Some(reference) = schema["$ref"].as_str() {
        assert!(
            root.pointer(&reference[1..]).is_some(),
            "{reference} in {root}"
        );
    }
    let definitions = schema.get_mut("$defs").and_then(Value::as_object_mut);
    definitions
        .into_iter()
        .flatten()
        .for_each(|(_, inner)| check_rules(inner, root));
    subschemas(schema).for_each(|(_, inner)| check_rules(inner, root));
}

fn check_root(listed: &Value) {
    assert_eq!(listed["type"], "object");
    for keyword in ["oneOf", "anyOf", "allOf", "not", "enum", "$ref"] {
        assert_eq!(listed.get(keyword), None, "{listed}");
    }
    jsonschema::draft202012::meta::validate(listed).unwrap();
    check_rules(&mut listed.clone(), listed);
}

fn new_input(schema: &Value) -> (Input, Members) {
    Input::new(schema, &mut Compiler::default())
}

fn listed(schema: Value) -> Value {
    let listed = new_input(&schema).1.into();
    check_root(&listed);
    listed
}

struct Generator {
    rng: Rng,
    is_old: bool,
}

impl Generator {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        self.rng.choice(choices).unwrap().clone()
    }

    fn value(&mut self, depth: u8) -> Value {
        let len = self.rng.usize(..3);
        match self.rng.u8(..if depth == 0 { 1 } else { 4 }) {
            0 => self.pick(&[
                json!(null),
                json!(true),
                json!(0),
                json!(7),
                json!(1.5),
                json!(u64::MAX),
                json!(""),
                json!("xy"),
            ]),
            1 => (0..len).map(|_| self.value(depth - 1)).collect(),
            _ => (0..len)
                .map(|_| (self.pick(&NAMES), self.value(depth - 1)))
                .collect(),
        }
    }

    /// A reference is made only `beneath` a property or an item, so that none leads in a circle.
    fn schema(&mut self, depth: u8, beneath: bool) -> Value {
        if self.rng.u8(..8) == 0 {
            return (self.rng.u8(..4) > 0).into();
        }
        let count = self.rng.usize(..4);
        (0..count).map(|_| self.keyword(depth, beneath)).collect()
    }

    fn keyword(&mut self, depth: u8, beneath: bool) -> (&'static str, Value) {
        let several = |this: &mut Self, beneath| -> Value {
            (0..this.rng.usize(1..3))
                .map(|_| this.schema(depth - 1, beneath))
                .collect()
        };
        let tuple = if self.is_old { "items" } else { "prefixItems" };
        let rest = if self.is_old {
            "additionalItems"
        } else {
            "unevaluatedProperties"
        };
        match self.rng.u8(..if depth == 0 { 11 } else { 22 }) {
            0..3 => ("type", self.pick(&TYPES).into()),
            3 => (
                "type",
                json!([self.pick(&TYPES[..3]), self.pick(&TYPES[3..])]),
            ),
            4 => ("enum", json!([self.value(0), [self.value(0)]])),
            5 => (
                self.pick(&["minimum", "maximum", "exclusiveMaximum"]),
                self.pick(&[json!(1), json!(u64::MAX), json!(i64::MIN), json!(1e300)]),
            ),
            6 => (
                self.pick(&["minItems", "maxItems", "maxLength", "maxProperties"]),
                self.pick(&[1, u64::MAX]).into(),
            ),
            7 => ("required", json!([self.pick(&NAMES)])),
            8 => self.pick(&[
                ("description", json!("")),
                ("pattern", json!("^x")),
                ("const", json!(7)),
            ]),
            9 | 10 if beneath => (
                "$ref",
                self.pick(&[
                    "#",
                    "#/definitions/a~1b",
                    "https://example.com/root#/definitions/a~1b",
                ])
                .into(),
            ),
            9 | 10 => ("type", "object".into()),
            11..15 => (
                "properties",
                (0..2)
                    .map(|_| (self.pick(&NAMES), self.schema(depth - 1, true)))
                    .collect(),
            ),
            15 | 16 => (
                self.pick(&["items", "contains", "additionalProperties", rest]),
                self.schema(depth - 1, true),
            ),
            17 => (tuple, several(self, true)),
            18 => (
                self.pick(&["not", "if", "then", "else"]),
                self.schema(depth - 1, beneath),
            ),
            _ => (
                self.pick(&["anyOf", "oneOf", "allOf"]),
                several(self, beneath),
            ),
        }
    }

    fn document(&mut self) -> Value {
        let mut root: Value = (0..3).map(|_| self.keyword(3, false)).collect();
        root["$id"] = "https://example.com/root".into();
        root["definitions"] = json!({"a/b": self.schema(2, false)});
        if self.is_old {
            root["$schema"] = DRAFT_7.into();
        }
        root
    }
}

#[test]
fn any_valid_schema_is_listed_by_the_rules_and_still_takes_its_values() {
    let (mut passed, mut wrapped, mut refused) = (0, 0, 0);
    for seed in 0..3000 {
        let mut generator = Generator {
            rng: Rng::with_seed(seed),
            is_old: seed % 3 == 0,
        };
        let schema = generator.document();
        let own = jsonschema::validator_for(&schema).unwrap();
        let (input, listed) = new_input(&schema);
        let output = with_compiler(|compiler| Output::new(&schema, compiler)).unwrap();
        let (listed, output, listed_output) = (listed.into(), output.0, output.1.unwrap().into());
        check_root(&listed);
        check_root(&listed_output);
        let [takes, gives] =
            [&listed, &listed_output].map(|it| jsonschema::validator_for(it).unwrap());
        assert!(gives.is_valid(&json!({TEXT: "", SAVED: "", NOTES: [""]})));

        // A union at the top is merged, so one choice's properties are then held to another's types.
        let is_merged = ["anyOf", "oneOf", "allOf"]
            .iter()
            .any(|key| schema.get(key).is_some());
        let wrapper = listed["required"][0]
            .as_str()
            .filter(|name| input.arguments(&json!({*name: 0}).to_string()) == "0");
        for value in (0..30).map(|_| generator.value(3)) {
            let sent = wrapper.map_or(value.clone(), |name| json!({name: value}));
            if !own.is_valid(&value) || !sent.is_object() {
                refused += usize::from(sent.is_object() && !takes.is_valid(&sent));
                continue;
            }
            let context = format!("seed {seed}: {value} by {schema}");
            assert!(
                takes.is_valid(&sent) || (is_merged && wrapper.is_none()),
                "{context}, as {listed}"
            );
            let arrived: Value = serde_json::from_str(&input.arguments(&sent.to_string())).unwrap();
            assert!(
                arrived == value || value.to_string().contains(":null"),
                "{context}: {arrived}"
            );
            assert!(
                own.is_valid(&arrived) || schema.to_string().contains("Of"),
                "{context}: {arrived}"
            );

            let structured = serde_json::from_str(&output.structure(&value.to_string()).unwrap());
            assert!(
                gives.is_valid(&structured.unwrap()) || is_merged,
                "{context}, as {listed_output}"
            );
            passed += 1;
            wrapped += usize::from(wrapper.is_some());
        }
    }
    assert!(
        passed > 10_000 && wrapped > 1000 && refused > 10_000,
        "{passed} {wrapped} {refused}"
    );
}

#[test]
fn a_schema_that_keeps_the_rules_is_listed_as_it_is() {
    let schema = json!({
        "type": "object", "required": ["n"], "additionalProperties": false, "description": "All.",
        "properties": {
            "n": {"type": "integer", "minimum": 0, "format": "uint8", "default": 1},
            "s": {"type": ["string", "null"], "pattern": "^a", "not": {"type": "string", "const": "ab"}},
            "u": {"type": "string", "oneOf": [{"maxLength": 1}, {"minLength": 9}], "x-order": 2},
        },
    });
    assert_eq!(listed(schema.clone()), schema);
}

#[test]
fn what_generators_really_write_comes_out_plain() {
    let address = json!({"type": "object", "properties": {"city": {"type": "string"}}});
    let schema = json!({
        "$ref": "#/$defs/Args",
        "$defs": {"Address": address, "Args": {"type": "object", "properties": {
            "home": {"anyOf": [{"$ref": "#/$defs/Address"}, {"type": "null"}], "default": null},
            "work": {"allOf": [{"$ref": "#/$defs/Address"}], "description": "Where."},
            "age": {"type": "integer", "nullable": true, "minimum": 0, "exclusiveMinimum": true},
            "pair": {"type": "array", "items": [{"type": "integer"}, {"type": "string"}], "additionalItems": false},
        }}},
    });
    let (city, pair) = (
        &address["properties"],
        json!([{"type": "integer"}, {"type": "string"}]),
    );
    let expected = json!({"type": "object", "properties": {
        "home": {"type": ["object", "null"], "properties": city, "default": null},
        "work": {"type": "object", "properties": city, "description": "Where."},
        "age": {"type": ["integer", "null"], "exclusiveMinimum": 0},
        "pair": {"type": "array", "prefixItems": pair, "maxItems": 2, "items": {"type": ["string", "integer"]}},
    }});
    assert_eq!(listed(schema), expected);
}

#[test]
fn a_union_at_the_top_is_merged_and_said_in_words() {
    let text = json!({"type": "string"});
    let choice = |key: &str| json!({"type": "object", "properties": {"in": text, key: text}, "required": ["in", key]});
    let expected = json!({
        "type": "object", "properties": {"id": text, "in": text, "slug": text},
        "required": ["in"], "description": "Give id, or slug.",
    });
    assert_eq!(
        listed(json!({"oneOf": [choice("id"), choice("slug")]})),
        expected
    );
}

#[test]
fn an_object_is_still_taken_as_it_is_where_the_listing_now_wraps_it() {
    let object = json!({"type": "object", "properties": {"input": {"type": "string"}}});
    let (input, listed) = new_input(&json!({"anyOf": [object, {"type": "string"}]}));
    assert_eq!(listed["required"], json!(["input_"]));
    for (sent, args) in [
        (r#"{"input_":"a"}"#, r#""a""#),
        (r#"{"input":"a"}"#, r#"{"input":"a"}"#),
        (r#"{"input_":1,"b":2}"#, r#"{"input_":1,"b":2}"#),
    ] {
        assert_eq!(input.arguments(sent), args);
    }
}

#[test]
fn invalid_and_hostile_schemas_are_listed_by_the_rules_too() {
    let reference = |index: usize| json!({"$ref": format!("#/$defs/d{index}")});
    let definitions = |count: usize, make: &dyn Fn(Value) -> Value| -> Value {
        (0..count)
            .map(|index| (format!("d{index}"), make(reference(index + 1))))
            .collect()
    };
    let doubling = definitions(
        100,
        &|next| json!({"anyOf": [next, next], "properties": {"a": next}}),
    );
    let nested = (0..60).fold(json!({}), |inner, _| json!({"properties": {"a": inner}}));
    for schema in [
        json!({"$ref": "#"}),
        json!({"allOf": [{"$ref": "#"}], "properties": {"a": {"anyOf": [{"$ref": "#/properties/a"}]}}}),
        json!({"properties": {"a": {"$ref": "https://example.com/other"}, "b": 5, "c": {"type": "str"}}}),
        json!({"type": "object", "properties": [], "required": true, "minItems": -1, "enum": [], "anyOf": []}),
        json!({"$ref": "#/$defs/d0", "$defs": doubling}),
        json!({"$ref": "#/$defs/d0", "$defs": definitions(20_000, &|next| next)}),
        nested,
        json!("object"),
        json!(false),
    ] {
        let text = listed(schema).to_string();
        assert!(text.len() < 1 << 20 && serde_json::from_str::<Value>(&text).is_ok());
    }
}

#[test]
fn whole_floats_and_needless_nulls_are_tidied_and_nothing_else_is() {
    let line = json!({"type": "object", "properties": {"n": {"type": "integer"}, "next": {"$ref": "#/$defs/line"}}});
    let (input, _) = new_input(&json!({
        "type": "object", "required": ["id"], "$defs": {"line": line},
        "properties": {
            "id": {"type": "string"}, "price": {"type": "number"}, "any": true,
            "clear": {"type": ["string", "null"]},
            "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
        },
    }));
    let kept = r#""price":6.0,"clear":null,"id":null,"other":null,"any":{"n":1.0,"m":null}"#;
    assert_eq!(
        input.arguments(&format!(
            r#"{{"lines":[{{"n":null,"next":{{"n":1e2,"next":null}}}},{{"n":6.5}}],{kept}}}"#
        )),
        format!(r#"{{"lines":[{{"next":{{"n":100}}}},{{"n":6.5}}],{kept}}}"#)
    );
}

#[test]
fn a_value_is_tidied_by_the_case_that_it_is_meant_as() {
    let integer = json!({"type": "integer"});
    let with = |name: &str, schema: &Value| json!({"properties": {name: schema}});
    let needs = |name: &str| json!({"properties": {name: integer}, "required": [name]});
    let pet = |kind: &str, lives: Value| json!({"properties": {"kind": {"const": kind}, "n": lives}, "required": ["kind"]});
    let pets = json!({"oneOf": [pet("cat", integer.clone()), pet("dog", json!({"type": ["number", "null"]}))]});
    let inherited =
        json!({"allOf": [with("n", &json!({"description": "N."})), with("n", &integer)]});
    assert_eq!(listed(inherited.clone())["properties"]["n"], integer);
    for (schema, sent, args) in [
        (
            &json!({"oneOf": [needs("a"), needs("b")]}),
            r#"{"a":null,"b":6.0}"#,
            r#"{"b":6}"#,
        ),
        (
            &pets,
            r#"{"n":6.0,"kind":"cat"}"#,
            r#"{"n":6,"kind":"cat"}"#,
        ),
        (&pets, r#"{"n":null,"kind":"cat"}"#, r#"{"kind":"cat"}"#),
        (
            &pets,
            r#"{"n":null,"kind":"dog"}"#,
            r#"{"n":null,"kind":"dog"}"#,
        ),
        (&inherited, r#"{"n":null}"#, "{}"),
        (
            &with("n", &json!({"anyOf": [{"not": {}}, integer]})),
            r#"{"n":null}"#,
            "{}",
        ),
        (
            &json!({"patternProperties": {"^x": integer}}),
            r#"{"x":1.0}"#,
            r#"{"x":1}"#,
        ),
        (
            &json!({"prefixItems": [{"type": "string"}], "items": integer}),
            r#"{"input":["a",2.0]}"#,
            r#"["a",2]"#,
        ),
        (
            &json!({"if": {"required": ["a"]}, "then": with("n", &integer)}),
            r#"{"n":null}"#,
            r#"{"n":null}"#,
        ),
        (
            &with("n", &json!({"nullable": true, "allOf": [integer]})),
            r#"{"n":null}"#,
            r#"{"n":null}"#,
        ),
    ] {
        assert_eq!(new_input(schema).0.arguments(sent), args, "{schema}");
    }
}

#[test]
fn references_cannot_multiply_the_size_of_a_listing() {
    let level = |index: usize| {
        let next = json!({"$ref": format!("#/$defs/{}", index + 1)});
        (
            index.to_string(),
            json!({"properties": {"a": next, "b": next}}),
        )
    };
    let schema = json!({"$ref": "#/$defs/0", "$defs": Value::from_iter((0..12).map(level))});
    let compiler = &mut Compiler::default();
    let listed: Vec<_> = (0..500).map(|_| Input::new(&schema, compiler).1).collect();
    assert!(json!(listed).to_string().len() < 500 * 5 * schema.to_string().len());
}

#[test]
fn an_output_schema_has_nothing_that_validators_disagree_about() {
    let date = json!({"type": "string", "format": "date", "formatMinimum": "2020-01-01"});
    let list = json!({"type": "array", "contains": date, "minContains": 0});
    let properties = json!({"constructor": date, "a": {"oneOf": [date, list]}});
    let schema = json!({"type": "object", "properties": properties, "additionalProperties": false});
    let listed = json!(Output::new(&schema, &mut Compiler::default()).1).to_string();
    for word in [
        "format",
        "ontains",
        "oneOf",
        "constructor",
        "additionalProperties",
    ] {
        assert!(
            listed.contains("anyOf") && !listed.contains(word),
            "{listed}"
        );
    }
}
