//! `bailiff incident`: what happened to one pod, and why.

mod find;
mod render;

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::bail;
use serde::Serialize;

use super::arguments::parse_namespace;
use super::connection::ConnectionFlags;
use super::output::{Output, print_text};
use crate::api::NameKind;
use crate::model::{Incident, Record, one_line, some_of};
use find::Search;

#[derive(clap::Args)]
pub struct IncidentArgs {
    /// A pod, as POD or NAMESPACE/POD; or the name of a record or a suggestion
    #[arg(value_name = "NAME", value_parser = parse_target)]
    target: IncidentName,
    /// The pod's namespace [default: any that you may read, and else the context's]
    #[arg(short, long, value_parser = parse_namespace)]
    namespace: Option<String>,
    /// Print the incident, with its curves, for a program
    #[arg(short, long, value_enum)]
    output: Option<Output>,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(Clone, Debug, PartialEq)]
struct IncidentName {
    namespace: Option<String>,
    name: String,
}

/// Also takes what `kubectl get --output name` prints.
fn parse_target(text: &str) -> anyhow::Result<IncidentName> {
    let (before, name) = text.split_once('/').map_or((None, text), |(it, name)| (Some(it), name));
    let is_kind = |word: &&str| {
        let kind = word.trim_end_matches(".bailiff.dev").trim_end_matches('s');
        ["pod", "evictionrecord", "podincident", "evictionsuggestion"].contains(&kind)
    };
    let namespace = before.filter(|it| !is_kind(it)).map(parse_namespace).transpose()?;
    NameKind::Object.check("", name)?;
    Ok(IncidentName { namespace, name: name.into() })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct IncidentOutput {
    #[serde(flatten)]
    incident: Incident,
    /// For each earlier pod of the same name, its main record. The latest first.
    earlier_pods: Vec<String>,
    /// It is the owner's copy, which leaves out the pods of other namespaces.
    is_copy: bool,
}

impl IncidentArgs {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let client = self.connection.connect().await?;
        let search =
            Search { client: &client, target: &self.target, flag: self.namespace.as_deref() };
        let found = search.run().await?;
        let (main, earlier) =
            choose(&self.target.name, &found.records, client.default_namespace())?;
        let story = IncidentOutput {
            incident: Incident::of(main, &found.records),
            earlier_pods: earlier.into_iter().map(|it| it.name.clone()).collect(),
            is_copy: found.are_copies,
        };
        match self.output {
            Some(output) => output.print(&story)?,
            None => print_text(&render::for_people(&story))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The record to show, and those of the earlier pods that had the name.
fn choose<'a>(
    name: &str,
    records: &'a [Record],
    own_namespace: &str,
) -> anyhow::Result<(&'a Record, Vec<&'a Record>)> {
    if let Some(record) = records.iter().find(|it| it.name == name) {
        return Ok((record, Vec::new()));
    }
    let mut named: Vec<_> = records.iter().filter(|it| find::is_named(it, name)).collect();
    if named.iter().any(|it| it.spec.pod.namespace == own_namespace) {
        named.retain(|it| it.spec.pod.namespace == own_namespace);
    }
    let namespaces = BTreeSet::from_iter(named.iter().map(|it| &it.spec.pod.namespace));
    if namespaces.len() > 1 {
        let names = some_of(namespaces.iter().map(|it| one_line(&format!("{it}/{name}"))));
        bail!("several namespaces have had a pod of this name; name one of {names}");
    }
    let uids = BTreeSet::from_iter(named.iter().map(|it| &it.spec.pod.uid));
    let main_of = |uid: &String| {
        Incident::main_record(named.iter().copied().filter(|it| it.spec.pod.uid == *uid))
    };
    let mut mains: Vec<_> = uids.into_iter().filter_map(main_of).collect();
    mains.sort_by_key(|it| std::cmp::Reverse(it.spec.time.0));
    let Some((main, earlier)) = mains.split_first() else { bail!("there is no record of {name}") };
    Ok((main, earlier.to_vec()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn record(name: &str, action: &str, minute: u32, namespace: &str, uid: &str) -> Record {
        let spec = json!({
            "action": action, "time": format!("2026-03-01T10:{minute:02}:00.000000Z"), "nodeName": "a",
            "pod": {"namespace": namespace, "name": "db-0", "uid": uid}, "source": "memory.available",
        });
        serde_json::from_value(json!({"name": name, "spec": spec, "status": {}})).unwrap()
    }

    #[test]
    fn a_name_may_have_a_namespace_or_a_kind_before_it() {
        let namespace = |text| parse_target(text).map(|it| it.namespace).ok();
        assert_eq!(namespace("shop/web"), Some(Some("shop".into())));
        for plain in ["web", "pod/web", "evictionrecord.bailiff.dev/web"] {
            assert_eq!(namespace(plain), Some(None), "{plain}");
        }
        for bad in ["", "shop/", "/web", "a/b/c", "web,spec.x=y", "../web", "Web"] {
            assert_eq!(namespace(bad), None, "{bad}");
        }
    }

    #[test]
    fn the_latest_pod_of_a_name_is_told_of_by_the_record_that_ended_it() {
        let all = [
            record("old", "Evicted", 1, "shop", "1"),
            record("ended", "Evicted", 5, "shop", "2"),
            record("counted", "WouldEvict", 6, "shop", "2"),
        ];
        let (main, earlier) = choose("db-0", &all, "default").unwrap();
        assert_eq!((main, earlier), (&all[1], vec![&all[0]]));
        assert_eq!(choose("counted", &all, "default").unwrap().0, &all[2]);
    }

    #[test]
    fn namesakes_in_several_namespaces_are_not_guessed_between() {
        let all = [record("a", "Evicted", 1, "shop", "1"), record("b", "Evicted", 2, "lab", "2")];
        let error = choose("db-0", &all, "default").unwrap_err().to_string();
        assert!(error.ends_with("name one of lab/db-0, shop/db-0"), "{error}");
        assert_eq!(choose("db-0", &all, "shop").unwrap().0, &all[0]);
    }
}
