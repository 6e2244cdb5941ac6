//! YAML and JSON files as people save them.

use serde_json::Value;

use super::error::abridged;

/// Callers read one byte more than this, so that a longer file is refused and not cut short.
pub const MAX_POLICY_FILE_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DocumentError {
    #[error("the file is larger than 1 MiB")]
    TooLarge,
    #[error("line {0} is not UTF-8 text; save the file as UTF-8")]
    NotUtf8(usize),
    #[error("the file is not valid YAML or JSON: {0}")]
    Syntax(String),
}

/// A file's text: UTF-8, or UTF-16 with a byte order mark, which PowerShell's `>` writes.
pub fn decode_text(bytes: &[u8]) -> Result<String, DocumentError> {
    if bytes.len() > MAX_POLICY_FILE_BYTES {
        return Err(DocumentError::TooLarge);
    }
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    // The YAML parser would take a NUL for the end of the file.
    let is_bad = |c| c == '\0' || (is_damaged && c == char::REPLACEMENT_CHARACTER);
    match text.split('\n').position(|line| line.contains(is_bad)) {
        Some(index) => Err(DocumentError::NotUtf8(index + 1)),
        None => Ok(text.into_owned()),
    }
}

/// The documents in `text` that are not empty. A key that appears twice is an error.
pub fn parse_documents(text: &str) -> Result<Vec<Value>, DocumentError> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        // As kubectl reads them.
        legacy_octal_numbers: true,
        // What aliases expand to counts too, so a small file cannot take much memory.
        budget: serde_saphyr::budget! {
            max_nodes: 100_000,
            max_total_scalar_bytes: 2 * MAX_POLICY_FILE_BYTES,
            max_buffered_comment_events: MAX_POLICY_FILE_BYTES,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 20_000 },
    };
    let mut documents =
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
            let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            DocumentError::Syntax(abridged(&message))
        })?;
    documents.iter_mut().for_each(make_whole_numbers_integers);
    Ok(documents)
}

/// kubectl sends `2.0` and `1e9` as integers.
fn make_whole_numbers_integers(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_whole_numbers_integers),
        Value::Object(fields) => fields.values_mut().for_each(make_whole_numbers_integers),
        Value::Number(number) if number.is_f64() => {
            if let Some(Ok(whole)) = number.as_f64().map(|float| float.to_string().parse::<i64>()) {
                *value = whole.into();
            }
        }
        _ => {}
    }
}
