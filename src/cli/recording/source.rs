//! Gets a recording from a node or a file.

use std::path::Path;

use anyhow::Context;
use bytes::Bytes;

use crate::cli::input::{read_bounded, source_name};
use crate::cli::install::Install;
use crate::recording::{MAX_RECORDING_BYTES, Recording};

pub async fn download(install: &Install, node: &str) -> anyhow::Result<Bytes> {
    let (client, agent) = install.agent_of(node).await?;
    (agent.recording(&client).await)
        .with_context(|| format!("the agent on {} gave no recording", agent.node))
}

pub async fn read_node(install: &Install, node: &str) -> anyhow::Result<Recording> {
    let bytes = download(install, node).await?;
    Recording::read(&bytes).with_context(|| format!("cannot read the recording of {node}"))
}

pub fn read_file(path: &Path) -> anyhow::Result<Recording> {
    let bytes = read_bounded(path, MAX_RECORDING_BYTES)?;
    Recording::read(&bytes).with_context(|| format!("cannot read {}", source_name(path)))
}
