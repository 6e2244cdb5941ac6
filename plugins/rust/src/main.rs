//! The Rust plugins that ship with bailiff. They share a binary, and each runs as its own process.

mod cpu_pressure;
mod finding;
mod io_pressure;
mod kernel_tables;
mod network;
mod numa_memory;
mod pid_overuse;
mod processes;
mod rss_overuse;

use std::process::ExitCode;
use std::time::Duration;

use bailiff_plugin::run;
use clap::Parser;

const MIB: u64 = 1 << 20;
/// Rounds are a minute apart at most. What happened in a longer silence is not known.
const SILENCE: Duration = Duration::from_secs(90);

/// Eviction plugins for bailiff. Each listens in $BAILIFF_PLUGIN_DIR (by default
/// /var/lib/bailiff/plugins), and presents the token in $BAILIFF_PLUGIN_TOKEN_FILE if that is set.
#[derive(Parser)]
#[command(name = "bailiff-plugins", version)]
enum Command {
    RssOveruse(rss_overuse::RssOveruse),
    PidOveruse(pid_overuse::PidOveruse),
    KernelTables(kernel_tables::KernelTables),
    Network(network::Network),
    CpuPressure(cpu_pressure::CpuPressure),
    NumaMemory(numa_memory::NumaMemory),
    IoPressure(io_pressure::IoPressure),
}

fn main() -> ExitCode {
    match Command::parse() {
        Command::RssOveruse(plugin) => run("rss-overuse", plugin),
        Command::PidOveruse(plugin) => run("pid-overuse", plugin),
        Command::KernelTables(plugin) => run("kernel-tables", plugin),
        Command::Network(plugin) => run("network", plugin),
        Command::CpuPressure(plugin) => run("cpu-pressure", plugin),
        Command::NumaMemory(plugin) => run("numa-memory", plugin),
        Command::IoPressure(plugin) => run("io-pressure", plugin),
    }
}

/// Parses a finite number within `range`.
fn number_in(range: std::ops::RangeInclusive<f64>, text: &str) -> Result<f64, String> {
    let number = text.trim().parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| format!("not a number from {} to {}", range.start(), range.end()))
}

#[cfg(test)]
mod testing {
    use std::time::{Duration, SystemTime};

    use bailiff_plugin::{Node, Pod, Victim};
    use clap::Parser;

    /// A plugin as its command line makes it.
    pub fn parse<P: clap::Args>(flags: &[&str]) -> Result<P, clap::Error> {
        #[derive(Parser)]
        struct Line<P: clap::Args> {
            #[command(flatten)]
            plugin: P,
        }
        Line::try_parse_from(["plugin"].iter().chain(flags)).map(|line: Line<P>| line.plugin)
    }

    pub fn pod(name: &str, fill: impl FnOnce(&mut Pod)) -> Pod {
        let mut pod = Pod::default();
        pod.metadata.name = name.into();
        pod.metadata.uid = name.into();
        fill(&mut pod);
        pod
    }

    pub fn node(second: u64, pods: &[Pod]) -> Node {
        let mut node = Node::default();
        node.time = SystemTime::UNIX_EPOCH + Duration::from_secs(second);
        node.pods = pods.to_vec();
        node
    }

    pub fn names(node: &Node, victims: impl IntoIterator<Item = Victim>) -> Vec<String> {
        let pod = |victim: Victim| node.pods.iter().find(|pod| victim.is(pod)).unwrap();
        victims.into_iter().map(|victim| pod(victim).metadata.name.clone()).collect()
    }
}
