//! The built-in package `code`.

mod grants;
mod scripts;
mod search;
mod serving;

use serde_json::json;
use tokio::sync::OnceCell;
use witling::{Call, Package, Source};

use crate::support::{load, set_up_python};

const LANGUAGES: [&str; 2] = ["typescript", "python"];

async fn code() -> &'static Package {
    static CODE: OnceCell<Package> = OnceCell::const_new();
    set_up_python().await;
    CODE.get_or_init(|| load(Source::code())).await
}

async fn script(language: &str, source: &str) -> Call {
    code().await.call(
        "run",
        json!({"code": source, "language": language}).to_string(),
    )
}
