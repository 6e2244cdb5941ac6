//! `bailiff report`: what bailiff did or would have done, beside what the kubelet and the kernel did.

mod decisions;
mod limits;
mod render;
#[cfg(test)]
mod tests;
mod trial;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail};
use k8s_openapi::jiff::Timestamp;
use kube::api::{DynamicObject, ListParams};

use super::agents::Install;
use super::output::{Output, print_text};
use crate::api::{EvictionRecord, EvictionRecordSpec, parse_duration};
use crate::cluster::{RecordStore, each_listed, untyped};
use trial::Trial;

#[derive(clap::Args)]
pub struct Args {
    /// How far back to look, such as 14d or 36h
    #[arg(long, value_name = "DURATION", default_value = "14d", value_parser = parse_age)]
    since: Duration,
    #[command(flatten)]
    install: Install,
    /// With csv, one row for each record
    #[arg(short, long, value_enum, default_value = "table")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Yaml,
    Csv,
}

/// A Go duration, which may begin with whole days.
pub fn parse_age(text: &str) -> anyhow::Result<Duration> {
    let (days, rest) = text.split_once('d').unwrap_or(("0", text));
    let days = days.parse::<u16>().ok().map(|days| Duration::from_hours(24) * days.into());
    let rest =
        if rest.is_empty() && !text.is_empty() { Ok(Duration::ZERO) } else { parse_duration(rest) };
    let age = days.zip(rest.ok()).map(|(days, rest)| days + rest).filter(|age| !age.is_zero());
    age.context("write a duration such as 14d, 36h or 1d12h")
}

/// The pictures would be most of the memory and of the output. `bailiff incident` shows them.
fn without_picture(record: &DynamicObject) -> Option<EvictionRecordSpec> {
    Some(EvictionRecordSpec { picture: None, ..RecordStore::read(record)? })
}

impl Args {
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
        let trial = Trial::of(read.into_iter().flatten().collect(), since, now);
        match self.output {
            Format::Table => print_text(&render::for_people(&trial, &self.install.searched())),
            Format::Json => Output::Json.print(&trial),
            Format::Yaml => Output::Yaml.print(&trial),
            Format::Csv => print_text(&render::csv(&trial)?),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}
