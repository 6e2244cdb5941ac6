//! Picks the fields of a configuration out of a text that is no document, such as a script with a
//! here-document, a MIME message or a Terraform file.

use anyhow::Context;
use serde_json::{Map, Value};

use super::settings::Setting;
use crate::api::parse_documents;

fn in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-' || c == '_'
}

/// The fields, and the text without them.
pub fn take(text: &str) -> anyhow::Result<(Map<String, Value>, String)> {
    let (mut fields, mut left) = (Map::new(), String::new());
    let (mut rest, mut line_start, mut is_comment) = (text, 0, false);
    while let Some(first) = rest.chars().next() {
        let at = text.len() - rest.len();
        let length = if in_word(first) {
            rest.find(|c| !in_word(c)).unwrap_or(rest.len())
        } else {
            first.len_utf8()
        };
        let (word, after) = rest.split_at(length);
        match first {
            '\n' => (line_start, is_comment) = (at + 1, false),
            '#' if at == 0 || text[..at].ends_with(char::is_whitespace) => is_comment = true,
            _ => {}
        }
        let may_be_field = in_word(first) && first != '-' && !is_comment;
        let Some(setting) = may_be_field.then(|| Setting::named(word)).flatten() else {
            left += word;
            rest = after;
            continue;
        };
        let unreadable = || {
            let line = text[..at].matches('\n').count() + 1;
            format!(
                "line {line} sets {} in a way that cannot be read; ask the kubelet with --node",
                setting.field()
            )
        };
        let indent = text[line_start..at].len();
        let Some((yaml, after)) =
            split_value(word == setting.field(), after, indent).with_context(unreadable)?
        else {
            left += word;
            rest = after;
            continue;
        };
        let value =
            parse_documents(&yaml).ok().and_then(|mut it| it.pop()).with_context(unreadable)?;
        setting.put_in(&mut fields, value)?;
        rest = after;
    }
    Ok((fields, left))
}

/// The value after a name, as YAML, and the rest. `None` where the name is a flag's or only prose.
fn split_value(
    is_field: bool,
    text: &str,
    indent: usize,
) -> anyhow::Result<Option<(String, &str)>> {
    let after_name = text.trim_start_matches(['\\', '"', '\'']).trim_start_matches([' ', '\t']);
    let assigned = after_name.strip_prefix([':', '=']).map(|it| it.trim_start_matches([' ', '\t']));
    let value = assigned.unwrap_or(after_name);
    if let Some(close) = [('{', '}'), ('[', ']')]
        .iter()
        .find_map(|(open, close)| value.starts_with(*open).then_some(*close))
    {
        let (inside, rest) =
            value.split_at(value.find(close).context("a bracket is not closed")? + 1);
        // Terraform and jq write `=` for `:`, and the former needs no commas.
        let inside = inside[1..inside.len() - 1].replace('\\', "").replace('=', ": ");
        let entries = inside
            .split(['\n', ','])
            .map(str::trim)
            .filter(|it| !it.is_empty() && !it.starts_with('#'));
        return Ok(Some((
            format!("{}{}{close}", &value[..1], entries.collect::<Vec<_>>().join(", ")),
            rest,
        )));
    }
    if !is_field {
        return Ok(None);
    }
    let is_step =
        after_name.starts_with('.') && after_name[1..].starts_with(|c: char| !c.is_whitespace());
    anyhow::ensure!(!is_step, "it sets one entry of the map");
    let Some(value) = assigned else { return Ok(None) };
    let (line, below) = value.split_once('\n').unwrap_or((value, ""));
    if !line.trim().is_empty() && !line.starts_with('#') {
        let scalar = line.split([',', '}']).next().filter(|_| !line.contains('<')).unwrap_or(line);
        return Ok(Some((scalar.replace('\\', ""), &value[scalar.len()..])));
    }
    let is_inside = |line: &&str| {
        let depth = line.len() - line.trim_start().len();
        line.trim().is_empty()
            || depth > indent
            || (depth == indent && line.trim_start().starts_with("- "))
    };
    let length: usize = below.split_inclusive('\n').take_while(is_inside).map(str::len).sum();
    // The last line break stays, so that the next line is seen to begin.
    let rest = if length == below.len() { "" } else { &value[line.len() + length..] };
    Ok(Some((below[..length].into(), rest)))
}
