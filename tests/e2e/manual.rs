//! The README and the manual say what is so: their examples give their output, and their links lead somewhere.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::serve::with_clients;
use crate::support::cli::{Cli, Run, WITLING};
use crate::support::repository;

/// The words after each opening fence, and the text inside it.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("\n```")
        .skip(1)
        .step_by(2)
        .map(|block| block.split_once('\n').unwrap())
}

/// Saves the page's files and runs its commands, in order. Gives the folder and the page.
fn follow(page: &str) -> (Cli, String) {
    let (cli, text) = (
        Cli::new(),
        fs::read_to_string(repository().join(page)).unwrap(),
    );
    symlink(repository().join("guests"), cli.path("guests")).unwrap();
    let mut commands = 0;
    for (info, body) in blocks(&text) {
        if let Some((_, name)) = info.split_once(" file=") {
            cli.write(name, format!("{body}\n"));
        }
        for step in format!("\n{body}")
            .split("\n$ ")
            .skip(1)
            .filter(|_| info == "console")
        {
            let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
            let command = command.replace("cargo run --quiet --release --", "witling");
            let script = format!("witling() {{ {WITLING:?} \"$@\"; }}; exec 2>&1; {command}");
            let run = Run::of(cli.command("bash", &["-c", &script]), b"");
            assert_eq!(run.stdout.trim_end(), expected, "{page}: {command}");
            commands += 1;
        }
    }
    assert!(commands > 0, "{page} has no commands");
    (cli, text)
}

/// Starts the server in the page's settings with the official client, and makes one call.
fn as_an_agent(cli: &Cli, page: &str, tool: &str, args: Value) -> Value {
    let (_, settings) = blocks(page)
        .find(|(_, body)| body.contains("mcpServers"))
        .unwrap();
    let settings = settings.replace("/path/to/", cli.path("").to_str().unwrap());
    let settings: Value = serde_json::from_str(&settings).unwrap();
    let server = &settings["mcpServers"]["tools"];
    assert_eq!(server["command"], "witling");
    let plan = json!({"command": WITLING, "args": server["args"], "mode": "auto", "calls": [[tool, args]]});
    let client = with_clients(cli, r#"node "$0/client.cjs" 2"#);
    Run::of(client, plan.to_string().as_bytes()).json(0)["results"][0]["structuredContent"].take()
}

#[test]
fn the_readme_gives_its_output_and_its_tool_reaches_an_agent() {
    let (cli, page) = follow("README.md");
    let read = |path| fs::read_to_string(cli.path(path)).unwrap();
    assert_eq!(read("bill.ts"), read("guests/typescript/bill.ts"));
    let args = json!({"amount": 10, "people": ["Ada"]});
    assert_eq!(
        as_an_agent(&cli, &page, "bill__split", args),
        json!({"Ada": 11})
    );
}

#[test]
fn the_tutorial_gives_its_output_and_its_tool_reaches_an_agent() {
    let (cli, page) = follow("docs/tutorial.md");
    let args = json!({"path": "/volume/tmp/june.csv"});
    assert_eq!(
        as_an_agent(&cli, &page, "expenses__total", args),
        json!({"rows": 2, "total": 54.5})
    );
}

#[test]
fn other_pages_give_their_output() {
    for page in [
        "abis",
        "components",
        "gateway",
        "realms",
        "schemas",
        "sessions",
        "typescript-schemas",
    ] {
        follow(&format!("docs/{page}.md"));
    }
}

fn has_heading(page: &Path, anchor: &str) -> bool {
    let text = fs::read_to_string(page).unwrap();
    text.lines()
        .filter(|line| line.starts_with('#'))
        .any(|line| {
            let title = line
                .trim_start_matches(['#', ' '])
                .to_lowercase()
                .replace(' ', "-");
            title.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "") == anchor
        })
}

#[test]
fn every_link_leads_somewhere_and_every_page_is_in_the_index() {
    let pages_in = |dir: PathBuf| {
        let paths = fs::read_dir(dir)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        Vec::from_iter(paths.filter(|path| path.extension().is_some_and(|it| it == "md")))
    };
    let manual = pages_in(repository().join("docs"));
    let index = fs::read_to_string(repository().join("docs/README.md")).unwrap();
    let mut faults = Vec::new();
    for page in manual.iter().filter(|page| !page.ends_with("README.md")) {
        if !index.contains(&format!("({})", page.file_name().unwrap().display())) {
            faults.push(format!("{} is not in the index", page.display()));
        }
    }
    for page in [pages_in(repository().into()), manual].concat() {
        let text = fs::read_to_string(&page).unwrap();
        // Every second piece is code, where brackets are no links.
        let prose = String::from_iter(text.split('`').step_by(2));
        let links = prose
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            if !target.exists() || !(anchor.is_empty() || has_heading(&target, anchor)) {
                faults.push(format!("{} links to {link}", page.display()));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}
