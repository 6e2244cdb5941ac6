//! `bailiff policy`: works on files, with or without a cluster.

mod check;
mod coverage;
mod import;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use serde_json::Value;

pub use self::import::{KubeletEviction, running_kubelet};
use super::input::source_name;
use crate::api::{MAX_POLICY_FILE_BYTES, parse_policies};

#[derive(clap::Subcommand)]
pub enum PolicyCommand {
    /// Validate a file of policies, and print each with its defaults and the nodes that it would govern.
    Check(Box<check::PolicyCheckArgs>),
    /// Print a DryRun policy that follows a kubelet's eviction settings, with earlier thresholds.
    Import(Box<import::PolicyImportArgs>),
}

impl PolicyCommand {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Check(args) => args.run().await?,
            Self::Import(args) => args.run().await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The valid policies in a file, or on standard input for `-`.
pub fn read_policy_file(path: &Path) -> anyhow::Result<Vec<Value>> {
    parse_policies(&read_bounded(path)?).with_context(|| source_name(path))
}

fn read_bounded(path: &Path) -> anyhow::Result<Vec<u8>> {
    super::input::read_bounded(path, MAX_POLICY_FILE_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_file_is_refused() {
        let error = read_policy_file(Path::new("/dev/zero")).unwrap_err();
        assert_eq!(format!("{error:#}"), "/dev/zero: the file is larger than 1 MiB");
    }
}
