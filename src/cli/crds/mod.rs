//! `bailiff crds`: writes the files in `deploy/crds`.

mod reference;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

use super::output::Output;

#[derive(clap::Args)]
pub struct CrdsArgs {
    /// Where to write one YAML file for each CustomResourceDefinition.
    dir: PathBuf,
    /// Also write the reference page of the manual here.
    #[arg(long, value_name = "FILE")]
    reference: Option<PathBuf>,
}

impl CrdsArgs {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        fs::create_dir_all(&self.dir)
            .with_context(|| format!("cannot create {}", self.dir.display()))?;
        for crd in crate::api::crds() {
            let path = self.dir.join(format!("{}.yaml", crd.spec.names.plural));
            let yaml = Output::Yaml.render(&crd)?;
            fs::write(&path, format!("# Written by `bailiff crds`. Do not edit.\n{yaml}"))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        if let Some(path) = self.reference {
            let crds: Vec<_> =
                crate::api::crds().iter().map(|crd| serde_json::json!(crd)).collect();
            fs::write(&path, reference::page(&crds))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
