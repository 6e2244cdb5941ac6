//! What commands print: tables for people, JSON and YAML for programs.

use std::io::{self, ErrorKind, Write};

use clap::ValueEnum;
use comfy_table::{Table, presets};
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use crate::api::show_rounded_duration;
use crate::model::one_line;

/// The value of `-o`. Without the flag, a command prints for people.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Output {
    Json,
    Yaml,
}

impl Output {
    pub fn print(&self, value: &impl Serialize) -> anyhow::Result<()> {
        print_text(&self.render(value)?)
    }

    pub fn render(&self, value: &impl Serialize) -> anyhow::Result<String> {
        Ok(match self {
            Self::Json => serde_json::to_string_pretty(value)? + "\n",
            Self::Yaml => serde_saphyr::to_string(value)?,
        })
    }
}

/// Writes to standard output. Unlike `print!`, it does not panic when the reader (`| head`) has gone.
pub fn print_text(text: &str) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Aligned columns in kubectl's style, ending in a newline. No cell can break out of its row.
pub fn table<Row: IntoIterator<Item: AsRef<str>>>(
    headers: &[&str],
    rows: impl IntoIterator<Item = Row>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    if !headers.is_empty() {
        table.set_header(headers);
    }
    for row in rows {
        table.add_row(row.into_iter().map(|cell| one_line(cell.as_ref())).collect::<Vec<_>>());
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 3));
    }
    table.trim_fmt() + "\n"
}

/// Each on a line of its own, which no text can break out of.
pub fn lines(all: impl IntoIterator<Item = String>) -> String {
    all.into_iter().map(|line| one_line(line.trim_end()) + "\n").collect()
}

pub fn show_time(time: Timestamp) -> String {
    time.strftime("%F %T").to_string()
}

pub fn show_span(from: Timestamp, until: Timestamp) -> String {
    format!(
        "{} up to {} UTC",
        show_rounded_duration(until.duration_since(from).unsigned_abs()),
        show_time(until)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_align_and_cells_stay_text() {
        let text = table(&["NAME", "WHY"], [["a", "one\ntwo"], ["longer", "\x1b[2J"]]);
        assert_eq!(text, "NAME     WHY\na        one\\ntwo\nlonger   \\u{1b}[2J\n");
    }
}
