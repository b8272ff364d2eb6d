//! The files of the page.

use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use http::header;

use crate::serve::state::State;

macro_rules! scripts {
    ($($name:literal),*) => {
        [$((concat!("/", $name), "text/javascript", include_str!(concat!("../page/", $name)))),*]
    };
}

pub(super) fn routes() -> Router<Arc<State>> {
    let others = [
        ("/", "text/html", include_str!("../page/index.html")),
        ("/page.css", "text/css", include_str!("../page/page.css")),
    ];
    let scripts = scripts!(
        "page.js",
        "api.js",
        "calls.js",
        "dom.js",
        "fields.js",
        "files.js",
        "json.js",
        "packages.js",
        "preview.js",
        "sessions.js",
        "try.js"
    );
    others
        .into_iter()
        .chain(scripts)
        .fold(Router::new(), |routes, (path, kind, text)| {
            let kind = format!("{kind}; charset=utf-8");
            routes.route(path, get(([(header::CONTENT_TYPE, kind)], text)))
        })
}
