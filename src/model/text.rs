//! Keeps other people's text from being anything but text.

/// Escapes control characters, so that the text cannot steer a terminal. Line breaks stay.
pub fn printable(text: &str) -> String {
    text.split('\n').map(one_line).collect::<Vec<_>>().join("\n")
}

/// Escapes control characters and line breaks, so that the text cannot forge a log line or a table row.
pub fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line
}

/// The longest start of `text` that fits in `bytes`.
pub fn clipped(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// What the innermost error says. The layers of a client around it add only noise.
pub fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

/// The first few, and how many more.
pub fn some_of(names: impl ExactSizeIterator<Item: std::fmt::Display>) -> String {
    const SHOWN: usize = 3;
    let more = names.len().saturating_sub(SHOWN);
    let shown = names.take(SHOWN).map(|name| name.to_string()).collect::<Vec<_>>().join(", ");
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_visible() {
        assert_eq!(one_line("a\x1b[2J\nb é"), "a\\u{1b}[2J\\nb é");
        assert_eq!(printable("a\r\nb"), "a\\r\nb");
    }

    #[test]
    fn clipping_keeps_characters_whole() {
        assert_eq!(clipped("aé", 2), "a");
        assert_eq!(clipped("aé", 9), "aé");
    }
}
