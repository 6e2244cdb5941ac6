//! Finds a kubelet's settings in any tool's file, by their shape and at any depth.

use anyhow::{Context, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value};

use super::flags::FlagList;
use super::settings::{KubeletSettings, Setting, letters};
use super::{flags, fragments};
use crate::api::{Signal, parse_documents};
use crate::model::{clipped, one_line};

/// How many times a document may lie in a string of another.
const MOST_NESTING: usize = 4;
/// Copies and bookkeeping that Kubernetes keeps in an object.
const PASSED_OVER: [&str; 2] =
    ["managedFields", "kubectl.kubernetes.io/last-applied-configuration"];

/// Each answer comes with the place where it stands.
#[derive(Default)]
pub struct FoundSettings {
    pub configurations: Vec<(String, KubeletSettings)>,
    pub flag_lists: Vec<(String, FlagList)>,
    pub warnings: Vec<String>,
}

#[derive(Clone)]
struct Place {
    path: String,
    nesting: usize,
}

impl Place {
    fn below(&self, step: &str) -> Self {
        let dot = if self.path.is_empty() || step.starts_with('[') { "" } else { "." };
        // Bounded, since every part of a document gets a copy.
        let path = format!("{}{dot}{}", clipped(&self.path, 300), one_line(clipped(step, 60)));
        Self { path, ..*self }
    }

    fn name(&self) -> String {
        if self.path.is_empty() { "the top level".into() } else { self.path.clone() }
    }
}

pub fn search(text: &str) -> anyhow::Result<FoundSettings> {
    let (mut found, top) = (FoundSettings::default(), Place { path: String::new(), nesting: 0 });
    let commands = found.in_text(text, &top)?;
    found.add_commands(commands, &top);
    Ok(found)
}

/// The documents of a YAML, JSON or TOML text. A script may well be one long YAML string.
fn documents(text: &str) -> anyhow::Result<Option<Vec<Value>>> {
    // One line, such as `eviction-max-pod-grace-period=60`, is a flag.
    if (text.trim().contains('\n') || text.contains(" = "))
        && let Ok(table) = toml::from_str::<Value>(text)
    {
        return Ok(Some(vec![table]));
    }
    let documents = parse_documents(text)?;
    Ok(documents.iter().any(|it| it.is_object() || it.is_array()).then_some(documents))
}

fn decoded(text: &str) -> Option<String> {
    let encoded = text.split_once(";base64,").map_or(text, |(_, data)| data);
    String::from_utf8(BASE64_STANDARD.decode(encoded.replace(['\r', '\n'], "")).ok()?).ok()
}

impl FoundSettings {
    /// Returns the flags of each command in a text that is no document.
    fn in_text(&mut self, text: &str, place: &Place) -> anyhow::Result<Vec<FlagList>> {
        let decoded = decoded(text);
        let text = decoded.as_deref().unwrap_or(text);
        if !Setting::may_be_in(text) && place.nesting > 0 {
            return Ok(Vec::new());
        } else if place.nesting > MOST_NESTING {
            bail!("{} lies too deep in strings to be read", place.name());
        }
        let inner = Place { nesting: place.nesting + 1, ..place.clone() };
        let parsed = documents(text);
        if let Ok(Some(documents)) = &parsed {
            for (index, document) in documents.iter().enumerate() {
                let numbered = inner.below(&format!("[document {}]", index + 1));
                self.in_value(document, if documents.len() > 1 { &numbered } else { &inner })?;
            }
            return Ok(Vec::new());
        }
        let taken = fragments::take(text);
        let is_fruitless =
            taken.as_ref().is_ok_and(|(_, rest)| rest == text && !text.contains("--"));
        // A file that was meant as YAML and is broken should say so.
        if place.nesting == 0 && (taken.is_err() || is_fruitless) && !text.starts_with("#!") {
            parsed?;
        }
        let (fields, rest) = taken?;
        if !fields.is_empty() {
            let why =
                "is no YAML, JSON or TOML as a whole, so only its eviction settings were read";
            self.warnings.push(format!("{} {why}", place.name()));
            self.in_map(&fields, &inner)?;
        }
        flags::in_script(&rest)
    }

    fn in_value(&mut self, value: &Value, place: &Place) -> anyhow::Result<()> {
        match value {
            Value::Object(_) if value["kind"] == "KubeletConfiguration" => {
                self.add_configuration(value, place)
            }
            Value::Object(fields) => self.in_map(fields, place),
            Value::Array(items) => self.in_list(items, place),
            Value::String(text) => {
                let commands = self.in_text(text, place)?;
                self.add_commands(commands, place);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn in_map(&mut self, fields: &Map<String, Value>, place: &Place) -> anyhow::Result<()> {
        let fields = fields.iter().filter(|(key, _)| !PASSED_OVER.contains(&key.as_str()));
        let (configuration, flags) =
            self.sort(fields.map(|(key, it)| (key.as_str(), it)), place)?;
        self.add(configuration, flags, place)
    }

    /// A list holds the words of one command, `{name, value}` pairs, or anything else.
    fn in_list(&mut self, items: &[Value], place: &Place) -> anyhow::Result<()> {
        let (mut pairs, mut commands) = (Vec::new(), Vec::new());
        let mut items = items.iter().enumerate().peekable();
        while let Some((index, item)) = items.next() {
            let place = place.below(&format!("[{index}]"));
            let lone_flag =
                item.as_str().filter(|it| it.starts_with("--") && !it.contains([' ', '=']));
            if let Some(pair) = name_and_value(item) {
                pairs.push(pair);
            } else if let Some(flag) = lone_flag.filter(|it| Setting::named(it).is_some())
                && let Some((_, value)) =
                    items.next_if(|(_, it)| !it.to_string().starts_with("\"--"))
            {
                pairs.push((flag, value));
            } else if let Value::String(text) = item {
                let found = self.in_text(text, &place)?;
                match text.trim().contains('\n') {
                    true => self.add_commands(found, &place),
                    false => commands.extend(found.concat()),
                }
            } else {
                self.in_value(item, &place)?;
            }
        }
        let (configuration, flags) = self.sort(pairs.into_iter(), place)?;
        self.add(configuration, [commands, flags].concat(), place)
    }

    /// Sorts entries into the fields of a configuration and flags, and searches the others.
    fn sort<'a>(
        &mut self,
        entries: impl Iterator<Item = (&'a str, &'a Value)>,
        place: &Place,
    ) -> anyhow::Result<(Map<String, Value>, FlagList)> {
        let (mut configuration, mut flags, mut commands) = (Map::new(), Vec::new(), Vec::new());
        for (key, value) in entries.filter(|(_, value)| !value.is_null()) {
            let below = place.below(key);
            // A line of a script can pass for a key.
            let setting = Setting::named(key).filter(|_| !key.contains([' ', '=']));
            let Some(setting) = setting else {
                let is_near =
                    ["evictionhard", "evictionsoft"].iter().any(|it| letters(key).contains(it));
                if key.contains([' ', '=']) && Setting::may_be_in(key) {
                    commands.extend(flags::in_script(key)?);
                }
                if is_near && !key.contains([' ', '=']) {
                    self.warnings.push(format!("{} was not read", below.name()));
                } else if let Value::String(text) = value {
                    commands.extend(self.in_text(text, &below)?);
                } else {
                    self.in_value(value, &below)?;
                }
                continue;
            };
            match shape(setting, key, value) {
                Shape::Flags(values) => flags.extend(values.into_iter().map(|it| (setting, it))),
                Shape::Field(value) => {
                    setting.put_in(&mut configuration, value).with_context(|| place.name())?;
                }
            }
        }
        commands.push(flags);
        let mut commands = flags::join(commands).into_iter();
        let flags = commands.next().unwrap_or_default();
        self.flag_lists.extend(commands.map(|flags| (place.name(), flags)));
        Ok((configuration, flags))
    }

    fn add(
        &mut self,
        fields: Map<String, Value>,
        flags: FlagList,
        place: &Place,
    ) -> anyhow::Result<()> {
        self.add_commands(vec![flags], place);
        if fields.is_empty() { Ok(()) } else { self.add_configuration(&fields.into(), place) }
    }

    fn add_configuration(&mut self, fields: &Value, place: &Place) -> anyhow::Result<()> {
        let mut settings = KubeletSettings::read(fields).with_context(|| place.name())?;
        self.warnings.append(&mut settings.warnings);
        self.configurations.push((place.name(), settings));
        Ok(())
    }

    fn add_commands(&mut self, commands: Vec<FlagList>, place: &Place) {
        self.flag_lists.extend(flags::join(commands).into_iter().map(|it| (place.name(), it)));
    }
}

/// As in kubeadm's `{name, value}`, minikube's `{Key, Value}` and a JSON patch's `{path, value}`.
fn name_and_value(item: &Value) -> Option<(&str, &Value)> {
    let field = |names: &[&str]| {
        let mut fields = item.as_object()?.iter();
        fields.find(|(key, _)| names.contains(&&*letters(key))).map(|(_, value)| value)
    };
    let name = field(&["name", "key", "path"])?.as_str()?;
    Setting::named(name).and(Some((name, field(&["value"])?)))
}

enum Shape {
    /// One for each time that the flag is given.
    Flags(Vec<String>),
    Field(Value),
}

/// Thresholds in a map are a configuration's, and in a string a flag's. For a setting that is one
/// value either way, the spelling of its name tells.
fn shape(setting: Setting, key: &str, value: &Value) -> Shape {
    use Setting::*;
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    match (setting, value) {
        (_, Value::Object(by_signal)) => {
            let signal = |name: &String| {
                let known = Signal::ALL.iter().find(|it| letters(it.name()) == letters(name));
                known.map_or_else(|| name.clone(), ToString::to_string)
            };
            Shape::Field(by_signal.iter().map(|(name, it)| (signal(name), it.clone())).collect())
        }
        (MergeDefaults, _) => Shape::Field(value.clone()),
        (EnforceAllocatable, Value::Array(_)) if !key.contains('-') => Shape::Field(value.clone()),
        (_, Value::Array(values)) => Shape::Flags(values.iter().map(text).collect()),
        (MaxPodGrace, Value::Number(_)) | (Transition, Value::String(_)) if !key.contains('-') => {
            Shape::Field(value.clone())
        }
        _ => Shape::Flags(vec![text(value)]),
    }
}
