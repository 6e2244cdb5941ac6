//! The story as plain text, which reads the same in a terminal and in a document.

use std::fmt::Write;

use super::IncidentOutput;
use crate::api::{After, Picture};
use crate::cli::curves;
use crate::cli::output::{show_time, table};
use crate::model::{Section, one_line, some_of, span_in_words};

pub fn for_people(IncidentOutput { incident, earlier_pods, is_copy }: &IncidentOutput) -> String {
    let mut text = format!("{}\n", incident.summary);
    let mut section = |heading: &str, body: &str| {
        let _ = writeln!(text, "\n{heading}");
        body.lines().for_each(|line| text += &format!("  {line}\n"));
    };
    for Section { heading, lines } in &incident.sections {
        section(heading, &lines.join("\n"));
    }
    if let Some(picture) = &incident.picture {
        let steps = picture.room.len().max(picture.victim.usage.len()).saturating_sub(1);
        let span = span_in_words(picture.step_millis.saturating_mul(steps as i64));
        let heading = format!("The last {span}, each curve from zero to its peak");
        section(&heading, &curves(picture, incident.after.as_ref()));
    }
    let steps = incident.timeline.iter();
    let rows = steps.map(|it| [show_time(it.time), it.text.clone()]);
    section("Timeline (UTC)", &table(&[], rows));
    let _ = match is_copy {
        true => writeln!(
            text,
            "\nFrom the PodIncident {}, which leaves out the pods of other namespaces.",
            incident.record
        ),
        false => writeln!(text, "\nFrom the EvictionRecord {}.", incident.record),
    };
    if !earlier_pods.is_empty() {
        let names = some_of(earlier_pods.iter().map(|it| one_line(it)));
        let _ = writeln!(text, "Earlier pods had this name too. Their records are {names}.");
    }
    text
}

fn curves(picture: &Picture, after: Option<&After>) -> String {
    let pods = [&picture.victim].into_iter().chain(&picture.candidates);
    let pods = pods.map(|pod| (format!("{}/{}", pod.namespace, pod.name), &pod.usage));
    let all: Vec<_> = [("room".to_owned(), &picture.room)].into_iter().chain(pods).collect();
    let width = all.iter().map(|(_, curve)| curve.len()).max().unwrap_or(0);
    let show = |amount: i64| picture.unit().show(amount.try_into().unwrap_or(0));
    let rows = all.iter().enumerate().filter_map(|(index, (name, curve))| {
        let later = after.filter(|_| index == 0).and_then(|it| it.room.last());
        let later = later.map(|it| format!(", and {} after", show(*it))).unwrap_or_default();
        let figures = format!("{} to {}{later}", show(*curve.first()?), show(*curve.last()?));
        Some([name.clone(), format!("{:>width$}", bars(curve)), figures])
    });
    table(&[], rows)
}

fn bars(curve: &[i64]) -> String {
    let columns: Vec<_> = curve.iter().map(|it| Some(u64::try_from(*it).unwrap_or(0))).collect();
    curves::one_row(&columns, columns.iter().flatten().copied().max().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_figures_make_bars() {
        assert_eq!(bars(&[0, 30, 70]), "▁▃█");
        assert_eq!(bars(&[i64::MIN, 0, i64::MAX]), "▁▁█");
        assert_eq!(bars(&[-5, 0]), "▁▁");
    }
}
