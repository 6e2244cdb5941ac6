//! `bailiff policy`: works on files, with or without a cluster.

mod check;
mod import;
mod outlook;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use serde_json::Value;

pub use self::import::{Kubelet, running_kubelet};
use crate::api::{MAX_POLICY_FILE_BYTES, parse_policies};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Validate a file of policies, and print each with its defaults and the nodes that it would govern.
    Check(Box<check::Args>),
    /// Print a DryRun policy that follows a kubelet's eviction settings, a step ahead of them.
    Import(Box<import::Args>),
}

impl Command {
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

/// Stops a byte past the limit, so that an endless file is refused as soon as a long one.
fn read_bounded(path: &Path) -> anyhow::Result<Vec<u8>> {
    let read = || {
        let source: Box<dyn Read> =
            if is_stdin(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(MAX_POLICY_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        io::Result::Ok(bytes)
    };
    read().with_context(|| format!("cannot read {}", source_name(path)))
}

fn is_stdin(path: &Path) -> bool {
    path == "-"
}

fn source_name(path: &Path) -> String {
    if is_stdin(path) { "standard input".to_owned() } else { path.display().to_string() }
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
