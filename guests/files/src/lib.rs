//! The built-in package `files`. Every answer is small enough for a model's
//! context, and says how to get the rest.

mod browse;
mod change;
mod page;

use std::io;
use std::path::Path;

use witling_sdk::Error;

witling_sdk::export!(
    browse::list,
    page::read,
    browse::search,
    change::write,
    change::delete,
    page::view_image,
);

const DATA: &str = "/volume/data";

/// Names the path in an error.
fn at(path: &str) -> impl Fn(io::Error) -> Error {
    move |error| match error.kind() {
        _ if !path.starts_with('/') => Error::new(format!(
            "{path}: write a whole path, such as /volume/tmp/{path}"
        )),
        _ if Path::new(path).starts_with(DATA) && !Path::new(DATA).exists() => {
            Error::new(format!("{path}: {DATA} was not granted; use /volume/tmp"))
        }
        io::ErrorKind::NotFound => Error::new(format!("{path}: there is no such file or folder")),
        _ => Error::new(format!("{path}: {error}")),
    }
}
