//! `bailiff report`: what bailiff did or would have done, beside what the kubelet and the kernel did.

mod comparison;
mod decisions;
mod judged;
mod limits;
mod render;
#[cfg(test)]
mod tests;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail};
use k8s_openapi::jiff::Timestamp;
use kube::api::{DynamicObject, ListParams};

use super::arguments::parse_age;
use super::install::Install;
use super::output::{Output, print_text};
use crate::api::{EvictionRecord, EvictionRecordSpec};
use crate::cluster::{RecordStore, each_listed, untyped};
use comparison::Comparison;

#[derive(clap::Args)]
pub struct ReportArgs {
    /// How far back to look, such as 14d or 36h
    #[arg(long, value_name = "DURATION", default_value = "14d", value_parser = parse_age)]
    since: Duration,
    #[command(flatten)]
    install: Install,
    /// With csv, one row for each record
    #[arg(short, long, value_enum, default_value = "table")]
    output: ReportFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ReportFormat {
    Table,
    Json,
    Yaml,
    Csv,
}

/// The pictures would be most of the memory and of the output. `bailiff incident` shows them.
fn without_picture(record: &DynamicObject) -> Option<EvictionRecordSpec> {
    Some(EvictionRecordSpec { picture: None, ..RecordStore::read(record)? })
}

impl ReportArgs {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let client = self.install.connection.connect().await?;
        let api = match self.install.namespace() {
            Some(namespace) => RecordStore::new(&client, namespace).api(),
            None => untyped::<EvictionRecord>(&client),
        };
        let mut read = Vec::new();
        match each_listed(&api, ListParams::default(), |it| read.push(without_picture(&it))).await {
            Err(error) if error.code() == Some(404) => {
                bail!(
                    "the cluster does not know EvictionRecord; install bailiff, or apply deploy/crds"
                )
            }
            listed => listed.context("cannot list the EvictionRecords")?,
        }
        let unreadable = read.iter().filter(|record| record.is_none()).count();
        if unreadable > 0 {
            eprintln!(
                "warning: {unreadable} records cannot be read; are they newer than this command?"
            );
        }
        let now = Timestamp::now();
        let since = now.checked_sub(self.since).unwrap_or(Timestamp::UNIX_EPOCH);
        let comparison = Comparison::of(read.into_iter().flatten().collect(), since, now);
        match self.output {
            ReportFormat::Table => {
                print_text(&render::for_people(&comparison, &self.install.searched()))
            }
            ReportFormat::Json => Output::Json.print(&comparison),
            ReportFormat::Yaml => Output::Yaml.print(&comparison),
            ReportFormat::Csv => print_text(&render::csv(&comparison)?),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}
