//! Lets kubectl's global flags stand before the command.
//!
//! They are moved behind it. clap's own global flags would lose an `--as-group` before the command to
//! one after it, and could not give `-n` each command's own meaning.

use std::ffi::OsString;

use clap::{CommandFactory, Parser};

use super::Cli;
use super::connection::ConnectionFlags;

#[derive(clap::Args)]
pub struct GlobalFlags {
    #[command(flatten)]
    connection: ConnectionFlags,
    #[arg(short, long, hide = true)]
    namespace: Option<String>,
}

#[derive(Parser)]
#[command(args_override_self = true)]
struct CommandLine {
    #[command(flatten)]
    flags: GlobalFlags,
    #[command(subcommand)]
    rest: Rest,
}

#[derive(clap::Subcommand)]
enum Rest {
    #[command(external_subcommand)]
    Words(Vec<OsString>),
}

/// A line with a fault stays as it is, for the real parser to complain about.
pub fn moved_behind_command(mut words: Vec<OsString>) -> Vec<OsString> {
    if let Ok(CommandLine { rest: Rest::Words(rest), .. }) = CommandLine::try_parse_from(&words)
        && let Some(names) = names_of_a_cluster_command(&rest)
        && let Some(at) = words.len().checked_sub(rest.len())
    {
        words[1..at + names].rotate_right(names);
    }
    words
}

/// How many words name the command, such as two for `policy check`, if it uses a cluster.
fn names_of_a_cluster_command(words: &[OsString]) -> Option<usize> {
    let top = Cli::command();
    let mut commands = words.iter().scan(&top, |command, name| {
        *command = command.find_subcommand(name)?;
        Some(*command)
    });
    let uses_one = |it: &clap::Command| it.get_arguments().any(|it| it.get_id() == "kubeconfig");
    commands.position(uses_one).map(|index| index + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<clap::ArgMatches, clap::Error> {
        let words = ["bailiff"].into_iter().chain(line.split_whitespace()).map(Into::into);
        Cli::command().try_get_matches_from(moved_behind_command(words.collect()))
    }

    /// What the command gets for a flag.
    fn values(line: &str, flag: &str) -> Vec<String> {
        let matches = parse(line).unwrap_or_else(|error| panic!("{line}: {error}"));
        let innermost = std::iter::successors(Some(&matches), |it| Some(it.subcommand()?.1)).last();
        let values = innermost.unwrap().get_raw(flag).into_iter().flatten();
        values.map(|it| it.to_str().unwrap().into()).collect()
    }

    #[test]
    fn every_command_that_uses_a_cluster_gets_the_flags_from_either_side() {
        let commands = "agent --standalone,controller,status,explain n,report,console,approve s,\
                        deny s,pause,resume,drain n,cordon n,uncordon n,cleanup,doctor,policy check f,policy import";
        for command in commands.split(',') {
            for (words, flag, value) in [
                ("-v=4", "v", "4"),
                ("-v 4", "v", "4"),
                ("-v4", "v", "4"),
                ("--v=4", "v", "4"),
                ("--v 4", "v", "4"),
                ("-s https://a.test", "server", "https://a.test"),
                ("-nfoo", "namespace", "foo"),
                ("--kubeconfig=", "kubeconfig", ""),
                ("--context drain", "context", "drain"),
                ("--request_timeout 30", "request_timeout", "30"),
                ("--insecure-skip-tls-verify", "insecure_skip_tls_verify", "true"),
            ] {
                assert_eq!(values(&format!("{words} {command}"), flag), [value]);
                assert_eq!(values(&format!("{command} {words}"), flag), [value]);
            }
        }
    }

    #[test]
    fn the_last_value_wins_and_groups_add_up() {
        let line =
            "--context a --context b -n x --as-group g drain n --context c --as-group h -n y";
        assert_eq!(values(line, "context"), ["c"]);
        assert_eq!(values(line, "namespace"), ["y"]);
        assert_eq!(values(line, "as_group"), ["g", "h"]);
        assert_eq!(values("--context a drain -- n", "nodes"), ["n"]);
    }

    #[test]
    fn an_alias_with_flags_still_runs_the_other_commands() {
        use clap::error::ErrorKind::*;
        assert_eq!(values("--context a -n x completion bash", "shell"), ["bash"]);
        for (line, kind) in [
            ("--context a --help", DisplayHelp),
            ("--context a help drain", DisplayHelp),
            ("--context a --version", DisplayVersion),
            ("--context a", MissingSubcommand),
            ("--context a drian n", InvalidSubcommand),
            ("--contxet a drain n", UnknownArgument),
            ("--request-timeout soon drain n", ValueValidation),
        ] {
            assert_eq!(parse(line).unwrap_err().kind(), kind, "{line}");
        }
    }
}
