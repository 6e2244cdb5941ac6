//! Curves as text. Each column is a stretch of time.

/// With the margin and a threshold's name, a chart fits in 80 columns.
pub const WIDTH: usize = 56;
pub const MARGIN: usize = 9;
const HEIGHT: u64 = 12;
const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// The curve, squeezed or stretched to the width. `extreme` picks among the values of one column.
pub fn columns(curve: &[Option<u64>], extreme: fn(u64, u64) -> u64) -> Vec<Option<u64>> {
    let column = |index: usize| {
        let from = index * curve.len() / WIDTH;
        let to = ((index + 1) * curve.len() / WIDTH).max(from + 1);
        curve.get(from..to)?.iter().flatten().copied().reduce(extreme)
    };
    (0..WIDTH).map(column).collect()
}

/// How many of `steps` a value fills. Even the least fills one, so that it differs from no reading.
fn filled(value: u64, top: u64, steps: u64) -> u64 {
    ((value as f64 / top.max(1) as f64 * steps as f64).round() as u64).clamp(1, steps)
}

pub fn one_row(columns: &[Option<u64>], top: u64) -> String {
    columns.iter().map(|it| EIGHTHS[it.map_or(0, |it| filled(it, top, 8)) as usize]).collect()
}

/// A threshold, as a horizontal line. It is drawn over the curve, except in the curve's top cell.
pub struct ChartLine {
    pub name: &'static str,
    pub stroke: char,
    pub columns: Vec<Option<u64>>,
}

/// The rows from the top down. Later lines cover earlier ones, and those that hold at the end are named.
pub fn rows(
    columns: &[Option<u64>],
    lines: &[ChartLine],
    show: impl Fn(u64) -> String,
) -> Vec<String> {
    let all = columns.iter().chain(lines.iter().flat_map(|line| &line.columns));
    let top = all.flatten().copied().max().unwrap_or(0);
    let row_of = |value: u64| (filled(value, top, HEIGHT * 8) - 1) / 8;
    let row = |row: u64| {
        let cell = |index: usize| {
            let height = columns[index].map_or(0, |it| filled(it, top, HEIGHT * 8));
            let line = lines.iter().rfind(|line| line.columns[index].map(row_of) == Some(row));
            match (height.saturating_sub(row * 8).min(8), line) {
                (0 | 8, Some(line)) => line.stroke,
                (eighths, _) => EIGHTHS[eighths as usize],
            }
        };
        let names = lines.iter().filter_map(|line| {
            let last = line.columns[columns.iter().rposition(Option::is_some)?]?;
            (row_of(last) == row).then(|| format!(" {} {}", line.name, show(last)))
        });
        let label = if row == HEIGHT - 1 { show(top) } else { String::new() };
        let (cells, names) = (String::from_iter((0..WIDTH).map(cell)), Vec::from_iter(names));
        format!("{label:>0$} │{cells}{1}", MARGIN - 2, names.join(","))
    };
    (0..HEIGHT).rev().map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dip_of_one_step_shows_and_no_reading_is_not_drawn_as_zero() {
        let mut curve = vec![Some(800); 10 * WIDTH];
        curve[15] = Some(0);
        curve[20..30].fill(None);
        let line = ChartLine { name: "hard", stroke: '=', columns: vec![Some(300); WIDTH] };
        let rows = rows(&columns(&curve, u64::min), &[line], |it| it.to_string());
        let starts: Vec<String> =
            rows.iter().map(|row| row.chars().take(MARGIN + 4).collect()).collect();
        assert_eq!(
            [&starts[0], &starts[7], &starts[11]],
            ["    800 │█  █", "        │====", "        │█▁ █"]
        );
        assert!(rows[7].ends_with("= hard 300"));
    }
}
