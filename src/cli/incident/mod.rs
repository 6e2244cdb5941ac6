//! `bailiff incident`.

use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        anyhow::bail!("this command is not built yet")
    }
}
