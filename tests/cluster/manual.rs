//! The manifests that the README and the manual show.

use std::fs;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use serde_json::{Value, json};

use crate::support::{Scene, kubectl, program};

const ROUTE_TEST: &str =
    "config routes test --config.file /dev/stdin --verify.receivers shop-team namespace=shop";

/// Each YAML block, and each YAML file that a shell block writes.
fn blocks(page: &str) -> Vec<String> {
    let yaml_of = |(language, text): (String, String)| match language.as_str() {
        "yaml" => vec![text],
        _ => {
            let files = text.split("<<EOF\n").skip(1).filter_map(|rest| rest.split("EOF").next());
            files.map(String::from).collect()
        }
    };
    code_blocks(page).into_iter().flat_map(yaml_of).collect()
}

/// The language and the text of each fenced block, without the indent of a list around it.
pub fn code_blocks(page: &str) -> Vec<(String, String)> {
    let mut blocks = Vec::new();
    let mut events = Parser::new(page);
    while let Some(event) = events.next() {
        if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) = event {
            let parts = events.by_ref().map_while(|event| match event {
                Event::Text(text) => Some(text.into_string()),
                _ => None,
            });
            blocks.push((language.into_string(), parts.collect()));
        }
    }
    blocks
}

#[test]
fn the_api_server_or_helm_accepts_every_manifest_that_is_shown() {
    let scene = Scene::on_one_node("manual-pages");
    let pages = program("find", "README.md docs -name *.md").succeeds();
    let mut shown = 0;
    for path in pages.lines() {
        for block in blocks(&fs::read_to_string(path).unwrap()) {
            for mut object in serde_saphyr::from_multiple::<Value>(&block).unwrap() {
                println!("{path}: {object}");
                if !object["drain"].is_null() {
                    object["nodeName"] = "example".into();
                    object = json!({"apiVersion": "bailiff.dev/v1alpha1", "kind": "NodeMaintenance", "metadata": {"name": "example"}, "spec": object});
                }
                if !object["metadata"]["namespace"].is_null() {
                    object["metadata"]["namespace"] = scene.namespace.as_str().into();
                }
                if object["route"].is_object() {
                    object["receivers"] = json!([{"name": "platform"}, {"name": "shop-team"}]);
                }
                let check = match object["kind"] {
                    Value::Null if object["route"].is_object() => program("amtool", ROUTE_TEST),
                    Value::Null => program("helm", "template bailiff deploy/chart --values -"),
                    _ => kubectl(
                        "apply --server-side --force-conflicts --dry-run=server --filename -",
                    ),
                };
                check.input(object.to_string()).succeeds();
                shown += 1;
            }
        }
    }
    assert!(shown >= 10, "only {shown} were found");
}
