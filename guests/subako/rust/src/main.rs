//! A Subako package on its own SDK, which knows nothing of witling.

use std::fs;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use subako_function_sdk::{Answer, ToolError, function, package};

#[derive(Deserialize, JsonSchema)]
struct Note {
    /// The name of its file.
    name: String,
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Person {
    name: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct File {
    /// An absolute path.
    path: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Text {
    text: String,
}

/// Saves a note on the session's volume.
#[function]
fn save(note: Note) -> Result<File, ToolError> {
    let path = format!("/volume/tmp/notes/{}", note.name);
    fs::create_dir_all("/volume/tmp/notes")
        .and_then(|()| fs::write(&path, note.text))
        .map_err(|error| ToolError::new(format!("cannot write {path}: {error}")))?;
    Ok(File { path })
}

/// Reads a note, an asset or a skill.
#[function]
fn read(file: File) -> Result<Text, ToolError> {
    text_of(&file.path).map(|text| Text { text })
}

/// Greets someone in the words of the package's template.
#[function]
fn greet(person: Person) -> Result<Text, ToolError> {
    let template = text_of("/package/templates/greeting.txt")?;
    let text = template.trim_end().replace("{name}", &person.name);
    Ok(Text { text })
}

/// Shows the model an image from the volume.
#[function]
fn show(file: File) -> Result<Answer<File>, ToolError> {
    let path = file.path.clone();
    Ok(Answer::new(file).with_image_file(path))
}

/// Panics, to show what a crash looks like.
#[function]
fn crash(last_words: Text) -> Result<Text, ToolError> {
    panic!("{}", last_words.text)
}

fn text_of(path: &str) -> Result<String, ToolError> {
    fs::read_to_string(path).map_err(|error| ToolError::new(format!("cannot read {path}: {error}")))
}

package! {
    name: "notes",
    description: "Keeps notes on the session's volume.",
    functions: [save, read, greet, show, crash],
}
