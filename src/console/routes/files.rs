//! The page's files, which are part of the program.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "index.html",
    "console.css",
    "chart.js",
    "dialog.js",
    "drain.js",
    "polling.js",
    "format.js",
    "incident.js",
    "leaks.js",
    "listing.js",
    "main.js",
    "maintenance.js",
    "node.js",
    "nodes.js",
    "widgets.js",
    "route.js",
    "freshness.js",
    "suggestions.js",
    "victims.js",
    "vendor/preact.js",
    "vendor/preact.LICENSE",
    "vendor/uplot.css",
    "vendor/uplot.js",
    "vendor/uplot.LICENSE",
];

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |routes, &(name, text)| {
        let (path, kind) = match name.rsplit('.').next() {
            Some("html") => ("", "text/html; charset=utf-8"),
            Some("css") => (name, "text/css; charset=utf-8"),
            Some("js") => (name, "text/javascript; charset=utf-8"),
            _ => (name, "text/plain; charset=utf-8"),
        };
        routes.route(&format!("/{path}"), get(async move || ([(CONTENT_TYPE, kind)], text)))
    })
}
