//! `bailiff doctor`: checks an install from outside. This file asks; the others judge.

mod agents;
mod crds;
mod findings;
mod kubelet;
mod nodes;
mod rights;

use std::fmt::Debug;
use std::process::ExitCode;

use anyhow::Context;
use futures::StreamExt;
use k8s_openapi::api::apps::v1::{DaemonSet, Deployment};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Event, Node, Pod, PodSpec};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::json;

use self::findings::DoctorFindings;
use super::install::{ASKED_AT_ONCE, Install, is_renewed, labelled_as};
use super::output::{Output, print_text};
use super::policy::running_kubelet;
use crate::api::{CoverageReason, EvictionPause, EvictionPolicy, coverage};
use crate::cluster::{Agent, CallError, each_listed, in_namespace_or_all, timed, untyped};
use crate::model::Component;

const OLDEST_KUBERNETES: u32 = 31;
const SAME_VERSION: &str = "upgrade the chart, the image and this command to one version";

#[derive(clap::Args)]
pub struct DoctorArgs {
    #[command(flatten)]
    install: Install,
    /// Print a list of findings for programs to read
    #[arg(short, long, value_enum)]
    output: Option<Output>,
}

impl DoctorArgs {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let client = self.install.connection.connect().await?;
        let version =
            timed(client.apiserver_version()).await.context("cannot read the server's version")?;
        let mut doctor = Doctor { client, findings: DoctorFindings::default() };
        let minor = version.minor.trim_end_matches('+').parse::<u32>();
        if minor.is_ok_and(|minor| minor < OLDEST_KUBERNETES) {
            let remedy = format!("upgrade Kubernetes to 1.{OLDEST_KUBERNETES} or later");
            doctor.findings.fault(
                "versions",
                "cluster",
                format!("it runs {}", version.git_version),
                &remedy,
            );
        }
        doctor.check_crds().await;
        let nodes = doctor
            .list("nodes", Api::<Node>::all(doctor.client.clone()), ListParams::default())
            .await;
        doctor.check_install(&self.install, nodes.as_deref().unwrap_or_default()).await;
        doctor.check_pauses().await;
        match &nodes {
            Some(nodes) => doctor.check_policies(nodes).await,
            None => doctor.findings.unchecked("policies", "the nodes could not be listed"),
        }
        match self.output {
            Some(output) => output.print(&doctor.findings.sorted())?,
            None => print_text(&doctor.findings.text())?,
        }
        Ok(if doctor.findings.has_fault() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

struct Doctor {
    client: Client,
    findings: DoctorFindings,
}

fn has_flag(pod: &PodSpec, flag: &str) -> bool {
    pod.containers.iter().take(1).flat_map(|it| it.args.iter().flatten()).any(|it| it == flag)
}

impl Doctor {
    /// `None`, with a finding, if the call fails.
    async fn list<K>(
        &mut self,
        check: &'static str,
        api: Api<K>,
        params: ListParams,
    ) -> Option<Vec<K>>
    where
        K: Clone + DeserializeOwned + Debug,
    {
        let mut all = Vec::new();
        match each_listed(&api, params, |it| all.push(it)).await {
            // The check of the CRDs names a kind that is missing.
            Err(error) if error.code() != Some(404) => self.findings.unchecked(check, error),
            _ => return Some(all),
        }
        None
    }

    async fn check_crds(&mut self) {
        let api = Api::<CustomResourceDefinition>::all(self.client.clone());
        for wanted in crate::api::crds() {
            match timed(api.get_opt(&wanted.name_any())).await {
                Ok(installed) => crds::compare(&wanted, installed.as_ref(), &mut self.findings),
                Err(error) => return self.findings.unchecked("crds", error),
            }
        }
    }

    async fn check_install(&mut self, install: &Install, nodes: &[Node]) {
        let client = self.client.clone();
        let api = in_namespace_or_all::<DaemonSet>(&client, install.namespace());
        let Some(daemon_sets) = self.list("agents", api, labelled_as(Component::Agent)).await
        else {
            return;
        };
        let Some(daemon_set) = daemon_sets.first() else {
            let problem = format!("there is no DaemonSet of agents {}", install.searched());
            return self.findings.fault("agents", "cluster", problem, "install the chart");
        };
        let namespace = daemon_set.namespace().unwrap_or_default();
        let agent = daemon_set.spec.clone().and_then(|it| it.template.spec).unwrap_or_default();
        let controller = self.check_controller(&namespace, &agent).await;
        let account = |pod: &PodSpec| pod.service_account_name.clone().unwrap_or("default".into());
        let accounts = [(account(&agent), rights::of_agent(!has_flag(&agent, "--suggest-only")))];
        let accounts = accounts
            .into_iter()
            .chain(controller.map(|it| (account(&it), rights::of_controller())));
        for (account, needed) in accounts {
            if let Err(error) =
                rights::check(&client, &namespace, &account, needed, &mut self.findings).await
            {
                self.findings.unchecked("rights", error);
            }
        }
        self.check_autoscaler(&agent).await;

        let pods = Api::<Pod>::namespaced(client.clone(), &namespace);
        let Some(pods) = self.list("agents", pods, labelled_as(Component::Agent)).await else {
            return;
        };
        let warnings = ListParams::default().fields("type=Warning");
        let events =
            self.list("agents", Api::<Event>::namespaced(client, &namespace), warnings).await;
        let running =
            nodes::check(nodes, agent, &pods, &events.unwrap_or_default(), &mut self.findings);
        self.check_agents(running.into_iter().filter_map(Agent::of).collect()).await;
    }

    /// Returns the controller's pod, if there should be one.
    async fn check_controller(&mut self, namespace: &str, agent: &PodSpec) -> Option<PodSpec> {
        let api = Api::<Deployment>::namespaced(self.client.clone(), namespace);
        let deployment =
            self.list("controller", api, labelled_as(Component::Controller)).await?.pop();
        let Some(spec) = deployment.and_then(|it| it.spec).filter(|it| it.replicas != Some(0))
        else {
            let problem = "there is no controller, so no suggestion or drain is carried out";
            self.findings.warning("controller", "cluster", problem, "set controller.replicas=2");
            return None;
        };
        let pod = spec.template.spec?;
        let [own, agents] = [&pod, agent].map(|it| it.containers.first()?.image.as_deref());
        if own != agents {
            let [own, agents] = [own, agents].map(Option::unwrap_or_default);
            let problem = format!("the controller runs {own}, and the agents {agents}");
            self.findings.warning("versions", "cluster", problem, SAME_VERSION);
        }
        let leases = Api::<Lease>::namespaced(self.client.clone(), namespace);
        match timed(leases.get_opt(crate::controller::NAME)).await.map(is_renewed) {
            Ok(true) => {}
            Ok(false) => {
                let remedy = format!(
                    "run: kubectl -n {namespace} describe deployment,pods -l app.kubernetes.io/component=controller"
                );
                self.findings.fault(
                    "controller",
                    "cluster",
                    "no controller holds the Lease",
                    &remedy,
                );
            }
            Err(error) => self.findings.unchecked("controller", error),
        }
        Some(pod)
    }

    async fn check_autoscaler(&mut self, agent: &PodSpec) {
        let maps = Api::<ConfigMap>::namespaced(self.client.clone(), "kube-system");
        match timed(maps.get_metadata_opt("cluster-autoscaler-status")).await {
            Ok(Some(_)) if !has_flag(agent, "--autoscaler-taints") => {
                let problem = "a pressure taint can keep cluster-autoscaler from adding nodes";
                self.findings.warning(
                    "autoscaler",
                    "cluster",
                    problem,
                    "set agent.autoscalerTaints=true",
                );
            }
            Ok(_) => {}
            Err(error) => self.findings.unchecked("autoscaler", error),
        }
    }

    async fn check_agents(&mut self, running: Vec<Agent>) {
        let client = &self.client;
        let ask = async |agent: Agent| {
            let answers = tokio::join!(
                agent.report_without_walk(client),
                running_kubelet(client, &agent.node)
            );
            (agent.node, answers)
        };
        let mut answers = futures::stream::iter(running).map(ask).buffered(ASKED_AT_ONCE);
        while let Some((node, (answer, kubelet))) = answers.next().await {
            agents::check(&node, &answer, &mut self.findings);
            match (answer, kubelet) {
                (Ok((report, _)), Ok(kubelet)) => {
                    kubelet::compare(&report, &kubelet, &mut self.findings)
                }
                // The message names the node, so a refusal is put in words that all nodes share.
                (_, Err(error)) if error.downcast_ref().and_then(CallError::code) == Some(403) => {
                    self.findings.unchecked("kubelet", "you may not get nodes/proxy");
                }
                (Ok(_), Err(error)) => self.findings.unchecked("kubelet", format!("{error:#}")),
                (Err(_), _) => {}
            }
        }
    }

    async fn check_pauses(&mut self) {
        let api = untyped::<EvictionPause>(&self.client);
        for pause in self.list("pauses", api, ListParams::default()).await.unwrap_or_default() {
            let (name, remedy) =
                (pause.name_any(), "when its cause is gone, run: bailiff resume NAME");
            self.findings.warning("pauses", &name, "this EvictionPause stops evictions", remedy);
        }
    }

    async fn check_policies(&mut self, nodes: &[Node]) {
        let api = untyped::<EvictionPolicy>(&self.client);
        let Some(policies) = self.list("policies", api, ListParams::default()).await else {
            return;
        };
        let policies: Vec<_> = policies.iter().map(|it| json!(it)).collect();
        let found = coverage(&policies, nodes.iter().map(ResourceExt::labels));
        for (name, policy) in found {
            let (findings, problem) = (&mut self.findings, policy.message);
            match policy.reason {
                CoverageReason::InForce | CoverageReason::PartlyShadowed => {}
                CoverageReason::Invalid => {
                    findings.fault("policies", &name, problem, "correct that field")
                }
                CoverageReason::NoMatchingNode => {
                    findings.warning(
                        "policies",
                        &name,
                        problem,
                        "compare it with: kubectl get nodes --show-labels",
                    );
                }
                CoverageReason::Shadowed => {
                    findings.warning("policies", &name, problem, "raise its priority, or delete it")
                }
            }
        }
    }
}
