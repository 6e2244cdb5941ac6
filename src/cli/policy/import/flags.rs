//! The kubelet's eviction flags: finding them in a file, and what they set.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, bail};

use super::settings::{BySignal, KubeletSettings, Setting};
use crate::model::clipped;

/// Flags that are given together.
pub type FlagList = Vec<(Setting, String)>;

const QUOTES: [char; 2] = ['"', '\''];

/// The flags of each command in a shell script, an environment file or a systemd unit.
///
/// Each of these nests quotes in its own way, so this looks for the names and does not parse the
/// file. A value that it misreads is no list of known signals, and is refused later.
pub fn in_script(text: &str) -> anyhow::Result<Vec<FlagList>> {
    let lines = text.split(['\r', '\n']).map(str::trim);
    let code = lines.filter(|line| !line.is_empty() && !line.starts_with(['#', ';']));
    let code: Vec<_> = code.map(|line| line.split(" #").next().unwrap_or(line)).collect();
    // What is left of backslashes escapes a quote or a `<`. systemd writes % as %%.
    let code = code.join("\n").replace("\\\n", " ").replace('\\', "").replace("%%", "%");
    code.lines().map(in_command).collect()
}

/// Commands that set different flags build one command line. One that sets a flag anew is another
/// answer, as in the branches of an `if`.
pub fn join(commands: Vec<FlagList>) -> Vec<FlagList> {
    let (mut first, mut others) = (FlagList::new(), Vec::new());
    let mut seen = BTreeMap::<Setting, Vec<String>>::new();
    for command in commands {
        let mut own = BTreeMap::<Setting, Vec<String>>::new();
        command.iter().for_each(|(flag, value)| own.entry(*flag).or_default().push(value.clone()));
        if own.iter().any(|(flag, values)| seen.get(flag).is_some_and(|it| it != values)) {
            others.push(command);
        } else {
            first.extend(command.into_iter().filter(|(flag, _)| !seen.contains_key(flag)));
            seen.extend(own);
        }
    }
    others.insert(0, first);
    others.retain(|flags| !flags.is_empty());
    others
}

fn in_command(code: &str) -> anyhow::Result<FlagList> {
    let in_word = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    let mut found = Vec::new();
    let mut rest = code;
    while let Some(start) = rest.find(in_word) {
        let word;
        rest = &rest[start..];
        (word, rest) = rest.split_at(rest.find(|c| !in_word(c)).unwrap_or(rest.len()));
        // Without dashes in front, as in k3s's `eviction-hard=`, a name alone is only prose.
        let is_set = word.starts_with("--") || rest.starts_with(['=', ':']);
        let flag = Setting::named(word).filter(|it| is_set && *it != Setting::MergeDefaults);
        if let Some(flag) = flag {
            let value;
            (value, rest) = split_value(rest).with_context(|| format!("{word} has no value"))?;
            found.push((flag, value.to_owned()));
        } else if word.starts_with("--eviction") {
            bail!("the kubelet has no flag {}", clipped(word, 100));
        }
    }
    Ok(found)
}

/// Splits the text after a flag's name into its value and the rest.
fn split_value(text: &str) -> Option<(&str, &str)> {
    // The name may be a quoted key, as in a template of JSON.
    let text = text.strip_prefix(QUOTES).filter(|it| it.starts_with(':')).unwrap_or(text);
    let text = match text.strip_prefix('=') {
        Some(text) => text,
        None => Some(text.strip_prefix(':').unwrap_or(text).trim_start_matches([' ', '\t']))
            .filter(|value| {
                value.starts_with(|c: char| !c.is_whitespace()) && !value.starts_with("--")
            })?,
    };
    if let Some(quote) = text.chars().next().filter(|c| QUOTES.contains(c)) {
        let inner = &text[1..];
        // With no partner on its line, the quote closes an outer string and the value is empty.
        let end = inner.find([quote, '\n']).filter(|&end| inner[end..].starts_with(quote));
        return Some(end.map_or(("", inner), |end| inner.split_at(end)));
    }
    let ends = |&(index, c): &(usize, char)| {
        let after_comma =
            c == ' ' && text[..index].ends_with(',') && !text[index..].starts_with(" --");
        QUOTES.contains(&c) || (c.is_whitespace() && !after_comma)
    };
    Some(text.split_at(text.char_indices().find(ends).map_or(text.len(), |(index, _)| index)))
}

/// As in the kubelet, a flag replaces the file's whole map, and a repeat of it adds to that.
pub fn apply(
    mut settings: KubeletSettings,
    flags: impl IntoIterator<Item = (Setting, String)>,
) -> anyhow::Result<KubeletSettings> {
    let mut seen = BTreeSet::new();
    for (flag, value) in flags {
        let first = seen.insert(flag);
        let add = |map: &mut Option<BySignal>, separator| {
            let earlier = map.take().filter(|_| !first);
            add_pairs(map.insert(earlier.unwrap_or_default()), &value, separator)
        };
        match flag {
            Setting::Hard => {
                // The kubelet merges its defaults into the file's map, which is now gone.
                settings.merge_default_eviction_settings = None;
                add(&mut settings.eviction_hard, '<')?;
            }
            Setting::Soft => add(&mut settings.eviction_soft, '<')?,
            Setting::SoftGrace => add(&mut settings.eviction_soft_grace_period, '=')?,
            Setting::MinimumReclaim => add(&mut settings.eviction_minimum_reclaim, '=')?,
            Setting::MaxPodGrace => {
                let seconds = value.parse().ok().with_context(|| {
                    let value = clipped(&value, 100);
                    format!("--eviction-max-pod-grace-period: {value:?} is not a number of seconds")
                })?;
                settings.eviction_max_pod_grace_period = Some(seconds);
            }
            Setting::Transition => settings.eviction_pressure_transition_period = Some(value),
            Setting::EnforceAllocatable => {
                settings.enforce_node_allocatable.take_if(|_| first);
                let scopes = settings.enforce_node_allocatable.get_or_insert_default();
                scopes.extend(value.split(',').map(|scope| scope.trim().to_owned()));
            }
            Setting::MergeDefaults => {}
        }
    }
    Ok(settings)
}

fn add_pairs(map: &mut BySignal, list: &str, separator: char) -> anyhow::Result<()> {
    for pair in list.split(',').map(str::trim).filter(|pair| !pair.is_empty()) {
        let Some((signal, value)) = pair.split_once(separator) else {
            let hint = if separator == '<' { "; in a shell, put the list in quotes" } else { "" };
            bail!("{:?} is not of the form SIGNAL{separator}VALUE{hint}", clipped(pair, 100));
        };
        map.insert(signal.trim().to_owned(), value.trim().into());
    }
    Ok(())
}
