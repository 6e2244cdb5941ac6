//! `bailiff recording NODE`: saves a node's recording.

mod json;
pub mod source;

use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

use super::install::Install;
use super::output::show_span;
use crate::model::one_line;
use crate::recording::Recording;

#[derive(clap::Args)]
pub struct RecordingArgs {
    #[arg(required_unless_present = "file")]
    node: Option<String>,
    /// Read a recording that is saved already, to see what is in it; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "node", requires = "output")]
    file: Option<PathBuf>,
    #[command(flatten)]
    install: Install,
    /// Print its entries. This is for reading: `replay` does not accept it
    #[arg(short, long, value_enum)]
    output: Option<RecordingFormat>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum RecordingFormat {
    Json,
}

impl RecordingArgs {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let node = self.node.as_deref().unwrap_or_default();
        let mut out = BufWriter::new(io::stdout());
        let (recording, written) = match (&self.file, self.output) {
            (None, None) => {
                anyhow::ensure!(
                    !io::stdout().is_terminal(),
                    "a recording is not text. Save it with `bailiff recording {node} > FILE`, or use -o json"
                );
                let bytes = source::download(&self.install, node).await?;
                let written = out.write_all(&bytes);
                (Recording::read(&bytes).context("cannot read what the agent has sent")?, written)
            }
            (file, _) => {
                let recording = match file {
                    Some(path) => source::read_file(path)?,
                    None => source::read_node(&self.install, node).await?,
                };
                let written = json::write(&recording, &mut out);
                (recording, written)
            }
        };
        match written.and_then(|()| out.flush()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(ExitCode::SUCCESS),
            written => written.context("cannot write the recording")?,
        }
        let [from, until] = [recording.start(), recording.end()].map(|it| recording.time_of(it));
        let told = format!(
            "This is the recording of {}, {}.",
            recording.header().node,
            show_span(from, until)
        );
        let warnings = recording.damage().into_iter().map(|it| format!("Warning: {it}"));
        [told].into_iter().chain(warnings).for_each(|line| eprintln!("{}", one_line(&line)));
        Ok(ExitCode::SUCCESS)
    }
}
