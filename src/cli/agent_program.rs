//! `bailiff-agent`, a program with only the agent in it. An agent locks its whole program in memory,
//! and the other commands are about half of `bailiff`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use clap::Parser;

use super::agent;

const NAME: &str = "bailiff-agent";

/// Runs `bailiff agent` with less memory. `bailiff` starts it by itself.
#[derive(Parser)]
#[command(name = NAME, version, args_override_self = true)]
enum AgentCli {
    /// Watch one node, and evict pods under pressure.
    Agent(agent::AgentArgs),
}

pub fn agent_main() -> ExitCode {
    let AgentCli::Agent(args) = AgentCli::parse();
    super::run_to_end(args.run())
}

/// Becomes that program, under the same command line. It returns if there is none beside this one.
pub fn hand_over(words: &[OsString]) {
    if let (Ok(own), [first, rest @ ..]) = (std::env::current_exe(), words) {
        let _ = Command::new(own.with_file_name(NAME)).arg0(first).args(rest).exec();
    }
}
