//! `bailiff approve` and `bailiff deny`.

use std::process::ExitCode;

use anyhow::{Context, ensure};
use kube::Client;
use kube::api::ListParams;
use serde_json::json;

use super::connection::ConnectionFlags;
use super::output::{Output, print_text};
use crate::api::{Decision, EvictionSuggestion, MAX_TEXT, NameKind};
use crate::cluster::{Suggestion, UserDecision, suggestions_in, timed, untyped, who_am_i};
use crate::model::one_line;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true).multiple(true))]
pub struct DecideArgs {
    /// Names of suggestions in the namespace
    #[arg(group = "which", value_name = "NAME", conflicts_with_all = ["node", "selector", "all_namespaces"])]
    names: Vec<String>,
    /// Every undecided suggestion for this node; in all namespaces, unless -n names one
    #[arg(long, group = "which")]
    node: Option<String>,
    /// Every undecided suggestion with these labels; a suggestion carries its pod's
    #[arg(short = 'l', long, group = "which", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    selector: Option<String>,
    /// Why, for the record
    #[arg(long)]
    reason: Option<String>,
    /// The namespace [default: the context's]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Look in all namespaces
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Print the decisions for a program
    #[arg(short, long)]
    output: Option<Output>,
    #[command(flatten)]
    connection: ConnectionFlags,
}

impl DecideArgs {
    pub async fn run(self, decision: Decision) -> anyhow::Result<ExitCode> {
        self.check()?;
        let client = self.connection.connect().await?;
        let user = who_am_i(&client).await.context("cannot find out who you are")?;
        let namespace = self.namespace.as_deref().unwrap_or(client.default_namespace());
        let targets = if self.names.is_empty() {
            self.find(&client, namespace).await?
        } else {
            self.names.iter().map(|name| (namespace.to_owned(), name.clone())).collect()
        };
        ensure!(!targets.is_empty(), "no undecided suggestion matches");

        let user_decision = UserDecision { decision, user: &user, reason: self.reason.as_deref() };
        let (mut decided, mut code) = (Vec::new(), ExitCode::SUCCESS);
        for (namespace, name) in targets {
            match user_decision.write(&client, &namespace, &name, None).await {
                Ok(filed) if self.output.is_some() => {
                    decided.push(
                        json!({"namespace": namespace, "name": name, "status": filed.status}),
                    );
                }
                Ok(_) => print_text(&format!("{namespace}/{name} {decision:?}\n").to_lowercase())?,
                Err(error) => {
                    eprintln!("error: {}", one_line(&format!("{namespace}/{name}: {error:#}")));
                    code = ExitCode::FAILURE;
                }
            }
        }
        self.output.map_or(Ok(()), |output| output.print(&decided))?;
        Ok(code)
    }

    fn check(&self) -> anyhow::Result<()> {
        let length = self.reason.as_ref().map_or(0, |reason| reason.chars().count());
        ensure!(length <= MAX_TEXT, "--reason is longer than {MAX_TEXT} characters");
        self.namespace
            .iter()
            .try_for_each(|name| NameKind::Namespace.check("--namespace", name))?;
        self.node.iter().try_for_each(|name| NameKind::Object.check("--node", name))?;
        Ok(self.names.iter().try_for_each(|name| NameKind::Object.check("", name))?)
    }

    async fn find(
        &self,
        client: &Client,
        namespace: &str,
    ) -> anyhow::Result<Vec<(String, String)>> {
        let everywhere = self.all_namespaces || self.node.is_some() && self.namespace.is_none();
        let api = if everywhere {
            untyped::<EvictionSuggestion>(client)
        } else {
            suggestions_in(client, namespace)
        };
        let on_node =
            self.node.as_ref().map(|node| format!(",spec.nodeName={node}")).unwrap_or_default();
        let params = ListParams {
            field_selector: Some(format!("status.phase=Pending{on_node}")),
            label_selector: self.selector.clone(),
            ..ListParams::default()
        };
        let listed = timed(api.list(&params)).await.context("cannot list the suggestions")?;
        let undecided =
            listed.iter().map(Suggestion::from).filter(|filed| filed.check_undecided().is_ok());
        Ok(undecided.map(|filed| (filed.id.namespace, filed.id.name)).collect())
    }
}
