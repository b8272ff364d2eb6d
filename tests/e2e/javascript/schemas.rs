//! Schemas from types, comments and libraries, and the checks that they make.

use serde_json::{Value, json};
use witling::{CrashKind, Package};

use super::Project;
use crate::support::{Expect, assert_contains};

async fn input(package: &Package, index: usize) -> Value {
    serde_json::from_str(package.tools().await.unwrap()[index].input_schema.as_str()).unwrap()
}

const TYPES: &str = r#"
    export enum Size { Small = "s", Large = "l" }
    export enum Level { Low, High = 5, Top }
    export interface Named { /** Who it is. */ name: string }
    export interface Aged extends Named { age?: number }
    export interface Page<T, Extra = boolean> { items: T[]; extra: Extra }
    export type Tree = { children: Tree[] };
    export const UNITS = ["m", "ft"] as const;
"#;

#[tokio::test]
async fn types_become_schemas() {
    let string = json!({"type": "string"});
    let number = json!({"type": "number"});
    let name = json!({"type": "string", "description": "Who it is."});
    let object = |properties: Value, required: Value| json!({"type": "object", "properties": properties, "required": required});
    let cases = [
        ("string", string.clone()),
        ("unknown", json!({})),
        ("true | false", json!({"type": "boolean"})),
        ("-1.5", json!({"type": "number", "const": -1.5})),
        (
            "'a' | 'b' | 'a'",
            json!({"type": "string", "enum": ["a", "b"]}),
        ),
        (
            "string | 'a' | null",
            json!({"anyOf": [string, {"type": "null"}]}),
        ),
        (
            "readonly string[]",
            json!({"type": "array", "items": string}),
        ),
        ("Array<number>", json!({"type": "array", "items": number})),
        (
            "[x: string, y?: number]",
            json!({"type": "array", "minItems": 1, "maxItems": 2, "prefixItems": [string, number]}),
        ),
        (
            "[string, ...number[]]",
            json!({"type": "array", "minItems": 1, "items": number, "prefixItems": [string]}),
        ),
        (
            "Record<string, number>",
            json!({"type": "object", "additionalProperties": number}),
        ),
        (
            "{ [key: string]: number }",
            json!({"type": "object", "properties": {}, "additionalProperties": number}),
        ),
        (
            "Record<Size, number>",
            object(json!({"s": number, "l": number}), json!(["s", "l"])),
        ),
        (
            "{ [K in Size]?: number }",
            json!({"type": "object", "properties": {"s": number, "l": number}}),
        ),
        ("Size.Small", json!({"type": "string", "const": "s"})),
        ("all.Level", json!({"type": "number", "enum": [0, 5, 6]})),
        (
            "Aged",
            object(json!({"name": name, "age": number}), json!(["name"])),
        ),
        (
            "Required<Omit<Aged, 'name'>>",
            object(json!({"age": number}), json!(["age"])),
        ),
        (
            "Partial<Pick<Aged, 'name'>>",
            json!({"type": "object", "properties": {"name": name}}),
        ),
        (
            "Named & { n: number | undefined }",
            object(json!({"name": name, "n": number}), json!(["name"])),
        ),
        (
            "Page<string>",
            object(
                json!({"items": {"type": "array", "items": string}, "extra": {"type": "boolean"}}),
                json!(["items", "extra"]),
            ),
        ),
        (
            "(typeof UNITS)[number]",
            json!({"type": "string", "enum": ["m", "ft"]}),
        ),
        (
            "Exclude<keyof Aged, 'age'>",
            json!({"type": "string", "const": "name"}),
        ),
        ("import('./types').Aged['age']", number.clone()),
        ("string & { brand: 'id' }", string.clone()),
    ];
    let tools = cases
        .iter()
        .enumerate()
        .map(|(n, (type_, _))| format!("export function t{n}(args: {{ it: {type_} }}) {{}}\n"));
    let imports = "import { Size, UNITS, type Aged, Named, Page } from './index.js'; import type * as all from './types';";
    let source = format!("{imports}\n{}", String::from_iter(tools));
    let project = Project::new(&[
        ("tools.ts", &source),
        ("index.ts", "export * from './types.ts'"),
        ("types.ts", TYPES),
    ]);
    let package = project.load().await;
    assert_eq!(package.warnings(), [""; 0]);
    for (n, (type_, schema)) in cases.iter().enumerate() {
        assert_eq!(
            input(&package, n).await["properties"]["it"],
            *schema,
            "{type_}"
        );
    }
}

#[tokio::test]
async fn comments_and_defaults_describe_a_tool() {
    let typescript = r#"
        /** A file's header. */

        /**
         * Finds things.
         *
         * It is quick.
         * @param args.query What to find.
         */
        export const find = async ({ query, limit = 10 }: {
            query: string;
            /** How many. @integer @minimum 1 */
            limit?: number;
        }) => [query, limit];
    "#;
    let javascript = r#"
        /**
         * @typedef {object} Query
         * @property {string} query - What to find.
         * @property {integer} [limit] How many.
         */

        /**
         * Finds things.
         *
         * It is quick.
         * @param {Query} args
         */
        export function find({ query, limit = 10 }) { return [query, limit]; }
    "#;
    for (name, source) in [("a.ts", typescript), ("a.js", javascript)] {
        let package = Project::new(&[(name, source)]).load().await;
        assert_eq!(
            package.tools().await.unwrap()[0].description,
            "Finds things.\n\nIt is quick."
        );
        let mut schema = input(&package, 0).await;
        let minimum = schema["properties"]["limit"]
            .as_object_mut()
            .unwrap()
            .remove("minimum");
        assert_eq!(minimum, (name == "a.ts").then(|| json!(1)));
        let properties = json!({
            "query": {"type": "string", "description": "What to find."},
            "limit": {"type": "integer", "description": "How many.", "default": 10},
        });
        assert_eq!(
            schema,
            json!({"type": "object", "properties": properties, "required": ["query"]})
        );
        assert_eq!(
            package
                .call("find", r#"{"query": "a", "limit": null}"#)
                .await
                .text(),
            r#"["a",10]"#
        );
    }
}

#[tokio::test]
async fn several_parameters_are_named_properties() {
    let package = Project::of("export function add(a: number, b = 2) { return a + b }")
        .load()
        .await;
    let properties = json!({"a": {"type": "number"}, "b": {"type": "number", "default": 2}});
    assert_eq!(
        input(&package, 0).await,
        json!({"type": "object", "properties": properties, "required": ["a"]})
    );
    assert_eq!(package.call("add", r#"{"b": 5, "a": 1}"#).await.text(), "6");
}

#[tokio::test]
async fn arguments_that_do_not_fit_are_refused_with_their_path() {
    let source = r#"
        import type { Tree } from "./types";
        type Shape = { kind: "circle"; radius: number } | { kind: "box"; sides: [number, number] };
        export function run(args: { tree?: Tree; shapes?: Shape[]; "a b"?: "x" | "y"; id: string | number }) { return 1 }
    "#;
    let package = Project::new(&[("tools.ts", source), ("types.ts", TYPES)])
        .load()
        .await;
    for (args, message) in [
        (json!([]), "args: expected object, and got array"),
        (json!({}), r#"args: "id" is a required property"#),
        (json!({"id": null}), "args.id: expected string"),
        (
            json!({"id": 1, "a b": "z"}),
            r#"args["a b"]: expected one of ["x","y"]"#,
        ),
        (
            json!({"id": 1, "tree": {"children": [{"children": [7]}]}}),
            "args.tree.children[0].children[0]: expected object",
        ),
        (
            json!({"id": 1, "shapes": [{"kind": "box", "sides": [1, "2"]}]}),
            "args.shapes[0].sides[1]: expected number",
        ),
    ] {
        package.call("run", args.to_string()).await.refused(message);
    }
    let fits = json!({"id": 1, "tree": {"children": [{"children": []}]}, "shapes": null});
    assert_eq!(package.call("run", fits.to_string()).await.text(), "1");
    package
        .call("other", "{}")
        .await
        .refused("there is no tool named other; there are run");
}

#[tokio::test]
async fn a_type_with_no_schema_is_a_warning_that_names_it() {
    let source = r#"import type { ZodType } from "zod";
        type Loop<T> = { next: Loop<T[]> };
        export function run(args: {
            when: Date;
            then: () => void;
            schema: ZodType;
            loop?: Loop<string>;
        }) { return args }
        export const wrapped = [run][0];
    "#;
    let package = Project::of(source).with_libraries().load().await;
    let warnings = package.warnings().join("\n");
    for part in [
        "tools.ts:4: the type `Date` is not JSON",
        "tools.ts:5: the type `() => void` cannot be put as a JSON Schema, so run takes any value there",
        "tools.ts:6: the type `ZodType` is not in the package's own files",
        "tools.ts:2: the type `Loop<T[]>`",
        "wrapped takes any arguments",
    ] {
        assert_contains(&warnings, part);
    }
    let args = r#"{"when":1,"then":2,"schema":3}"#;
    assert_eq!(package.call("wrapped", args).await.text(), args);
}

#[tokio::test]
async fn tool_takes_a_standard_schema_or_a_json_schema() {
    let source = r#"
        import { tool } from "witling";
        import { z } from "zod";
        import * as v from "valibot";

        export const zod = tool({
            description: "Shouts.",
            annotations: { readOnlyHint: true },
            input: z.object({ words: z.array(z.string().toUpperCase()), times: z.number().default(2) }),
            output: z.object({ text: z.string().max(5) }),
            run: ({ words, times }) => ({ text: words.join("").repeat(times), dropped: 1 }),
        });
        /** Echoes. */
        export const plain = tool({ input: Object.freeze({ type: "object", additionalProperties: false }), run: (args) => args });
        export const valibot = tool({ input: v.object({ a: v.array(v.string()) }), run: () => 1 });
    "#;
    let package = Project::of(source).with_libraries().load().await;
    let tools = package.tools().await.unwrap();
    assert_eq!(
        [&tools[0].description, &tools[1].description],
        ["Shouts.", "Echoes."]
    );
    assert_eq!(
        tools[0].extra["annotations"].as_str(),
        r#"{"readOnlyHint":true}"#
    );
    assert_contains(
        tools[0].output_schema.as_ref().unwrap().as_str(),
        r#""maxLength":5"#,
    );
    assert_eq!(input(&package, 0).await["required"], json!(["words"]));

    assert_eq!(
        package
            .call("zod", r#"{"words": ["a"], "times": null}"#)
            .await
            .value(),
        json!({"text": "AA"})
    );
    package
        .call("zod", r#"{"words": [1]}"#)
        .await
        .refused("args.words[0]: Invalid input: expected string");
    package
        .call("zod", r#"{"words": ["long"]}"#)
        .await
        .crashed(CrashKind::Protocol, "value.text: Too big");
    package
        .call("plain", r#"{"a": 1}"#)
        .await
        .refused("args.a: it is not allowed");
    package
        .call("valibot", r#"{"a": [1]}"#)
        .await
        .refused("args.a[0]: ");
    assert_contains(
        &package.warnings().join("\n"),
        "the input of valibot is checked, but is listed with no schema",
    );
}

#[tokio::test]
async fn a_definition_that_is_wrong_is_refused_at_load() {
    for (definition, message) in [
        ("{ inputSchema: {}, run() {} }", "tools.ts:3:"),
        (
            "{ inputSchema: {}, run() {} }",
            "has no option `inputSchema`",
        ),
        (
            "{ input: { a: z.string() }, run() {} }",
            "the input of a cannot be used: it must be one schema",
        ),
        ("{}", "a function `run`"),
    ] {
        let source = format!(
            "import {{ tool }} from 'witling';\nimport {{ z }} from 'zod';\nexport const a = tool({definition});"
        );
        assert_contains(
            &Project::of(&source).with_libraries().error().await,
            message,
        );
    }
    assert_contains(
        &Project::of("export const a = 1").error().await,
        "it has no tools",
    );
}

#[tokio::test]
async fn every_way_to_give_a_type_is_checked_or_warned_of() {
    let typescript = r#"
        import { tool } from "witling";
        import { z } from "zod";
        export { flat } from "./flat.js";
        export const lone = (name: string) => name;
        export const defined = tool({ title: "T", run: ({ n }: { n: number }) => n });
        export function overloaded(args: { n: number }): number;
        export function overloaded(args: any) { return args.n }
        export const tagged = (args: { /** @integer @minimum 1 At least. */ ids: (number | null)[] }) => 1;
        export const picked = (args: { on: Exclude<boolean | "auto", false>; by?: Record<number, 1> }) => 1;
        export const rest = (first: string, ...others: string[]) => 1;
        export const dated = tool({ input: z.object({ at: z.date().optional(), n: z.number() }), run: () => 1 });
    "#;
    let flat = "/**\n * @param {string} city\n * @param {number} [days]\n */ export const flat = ({ city, days }) => city";
    let package = Project::new(&[("tools.ts", typescript), ("flat.js", flat)])
        .with_libraries()
        .load()
        .await;
    for (tool, fits, misfit, message) in [
        (
            "flat",
            r#"{"city": "a"}"#,
            r#"{"city": "a", "days": "2"}"#,
            "args.days: expected number",
        ),
        (
            "lone",
            r#"{"name": "a"}"#,
            "{}",
            r#""name" is a required property"#,
        ),
        ("lone", r#""a""#, "1", "args.name: expected string"),
        (
            "defined",
            r#"{"n": 1}"#,
            r#"{"n": "1"}"#,
            "args.n: expected number",
        ),
        ("overloaded", r#"{"n": 1}"#, "{}", "required"),
        (
            "tagged",
            r#"{"ids": [1, null]}"#,
            r#"{"ids": [1.5]}"#,
            "args.ids[0]: expected integer",
        ),
        ("tagged", r#"{"ids": []}"#, r#"{"ids": [0]}"#, "less than 1"),
        ("picked", r#"{"on": true}"#, r#"{"on": false}"#, "args.on"),
        (
            "picked",
            r#"{"on": "auto", "by": {"2": 1}}"#,
            r#"{"on": true, "by": {"x": 1}}"#,
            "args.by",
        ),
    ] {
        package.call(tool, fits).await.value();
        package.call(tool, misfit).await.refused(message);
    }
    let [rest, dated] = package.warnings() else {
        panic!("{:?}", package.warnings())
    };
    assert_contains(rest, "rest takes any arguments");
    assert_contains(
        dated,
        "the input of dated has a part that is listed as any value",
    );
    assert_eq!(input(&package, 7).await["required"], json!(["n"]));

    let pattern = Project::of(r"export const a = (args: { /** @pattern a\-b */ q: string }) => 1");
    assert_contains(&pattern.error().await, r"the pattern /a\-b/u is not valid");
}
