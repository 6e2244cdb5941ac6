//! Measured curves for the healthy pods: a CSV with one job a row, its id and then its use every five minutes.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

/// Seconds between two values of a row.
pub const INTERVAL: f64 = 300.0;

#[derive(Debug)]
pub struct RealCurves {
    pub rows: Vec<Arc<[f64]>>,
}

impl RealCurves {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || Self::parse(&std::fs::read(path)?);
        read().with_context(|| format!("cannot read curves from {}", path.display()))
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let text = String::from_utf8_lossy(bytes);
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        let rows: Vec<_> = lines
            .filter(|(line, _)| !line.is_empty())
            .map(|(line, number)| parse_row(line).with_context(|| format!("line {number}")))
            .collect::<Result<_>>()?;
        ensure!(!rows.is_empty(), "there are no rows");
        Ok(Self { rows })
    }
}

fn parse_row(line: &str) -> Result<Arc<[f64]>> {
    let mut values = Vec::new();
    for (field, column) in line.strip_suffix(',').unwrap_or(line).split(',').zip(1..).skip(1) {
        match field.trim().parse::<f64>() {
            Ok(value) if value.is_finite() && value >= 0.0 => values.push(value),
            _ => bail!("column {column} is {field:?}, not a number of zero or more"),
        }
    }
    ensure!(!values.is_empty(), "expected an id and then values, separated by commas");
    ensure!(
        values.iter().any(|&value| value > 0.0),
        "every value is zero, so the row cannot be scaled"
    );
    Ok(values.into())
}

/// A row at any time. Past either end it runs backwards, because starting over would add a jump.
pub fn value(row: &[f64], time: f64) -> f64 {
    let last = row.len() - 1;
    if last == 0 {
        return row[0];
    }
    let position = (time / INTERVAL).abs();
    let whole = position as usize;
    let index = whole % (2 * last);
    let (from, to) =
        if index < last { (index, index + 1) } else { (2 * last - index, 2 * last - index - 1) };
    row[from] + (row[to] - row[from]) * (position - whole as f64)
}
