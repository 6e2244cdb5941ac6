//! Turns the custom resources' schemas into the manual's reference page.

use serde_json::Value;

pub fn page(crds: &[Value]) -> String {
    let mut page =
        "# Reference\n\n<!-- Written from the types by `make manifests`. Do not edit. -->\n\n\
                    Every kind is in `bailiff.dev/v1alpha1` and in the category `bailiff`, so \
                    `kubectl get bailiff -A` lists them all.\nA field in bold is required.\n"
            .to_owned();
    for crd in crds {
        let (spec, schema) =
            (&crd["spec"], &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]);
        let (kind, scope) = (text(&spec["names"]["kind"]), text(&spec["scope"]));
        page += &format!("\n## {kind}\n\n{} Scope: {scope}.\n\n", text(&schema["description"]));
        page += "| Field | Type | Meaning |\n|---|---|---|\n";
        add_fields(&mut page, "", schema);
    }
    page
}

fn text(value: &Value) -> String {
    let words = value.as_str().unwrap_or_default().split_whitespace();
    words.collect::<Vec<_>>().join(" ").replace('|', "\\|").replace('<', "&lt;")
}

fn is_selector(schema: &Value) -> bool {
    !schema["properties"]["matchLabels"].is_null()
}

fn kind(schema: &Value) -> String {
    match (schema["type"].as_str(), schema["enum"].as_array()) {
        (_, Some(values)) => {
            values.iter().map(|value| format!("`{}`", text(value))).collect::<Vec<_>>().join(", ")
        }
        (Some("array"), _) => format!("list of {}", kind(&schema["items"])),
        _ if is_selector(schema) => "label selector".into(),
        _ if schema["additionalProperties"].is_object() => "map".into(),
        _ if schema["format"] == "date-time" => "time".into(),
        (kind, _) => kind.unwrap_or("number or string").into(),
    }
}

fn add_fields(page: &mut String, prefix: &str, schema: &Value) {
    let mut shapes: Vec<(&str, &Value)> = Vec::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let is_required =
            schema["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
        let (path, bold) = (format!("{prefix}{name}"), if is_required { "**" } else { "" });
        let (suffix, inner) = match (&field["items"], &field["additionalProperties"]) {
            (item @ Value::Object(_), _) => ("[]", item),
            (_, entry @ Value::Object(_)) => (".*", entry),
            _ => ("", field),
        };
        let fields = Some(&inner["properties"]).filter(|it| it.is_object() && !is_selector(inner));
        let twin = shapes.iter().find(|(_, shape)| Some(*shape) == fields).map(|(twin, _)| *twin);
        let like = twin.map(|twin| format!(" It has the fields of `{twin}`.")).unwrap_or_default();
        *page += &format!(
            "| {bold}`{path}`{bold} | {} | {}{like} |\n",
            kind(field),
            text(&field["description"])
        );
        if let Some(fields) = fields.filter(|_| twin.is_none()) {
            shapes.push((name, fields));
            add_fields(page, &format!("{path}{suffix}."), inner);
        }
    }
}
