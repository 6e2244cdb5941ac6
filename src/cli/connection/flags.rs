//! The flags of `kubectl options`, but for `--namespace`, whose meaning depends on the command.

use std::ffi::OsString;
use std::time::Duration;

use clap::ArgAction::Set;
use clap::builder::BoolishValueParser;
use clap::{Arg, Args};

use crate::api::parse_duration;

// As with kubectl, an empty value is the same as none, and `_` may stand for `-` in a name.
// It has no `Debug`, since it holds secrets.
#[derive(Clone, Default, Args)]
pub struct ConnectionFlags {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    pub(super) kubeconfig: Option<OsString>,
    /// The kubeconfig context. The other flags of `kubectl options` are accepted too
    #[arg(long, value_name = "NAME")]
    pub(super) context: Option<String>,
    #[arg(long, hide = true)]
    pub(super) cluster: Option<String>,
    #[arg(long, hide = true)]
    pub(super) user: Option<String>,

    #[arg(short, long, hide = true)]
    pub(super) server: Option<String>,
    #[arg(long, hide = true, alias = "tls_server_name")]
    pub(super) tls_server_name: Option<String>,
    #[arg(long, hide = true, alias = "certificate_authority")]
    pub(super) certificate_authority: Option<String>,
    #[arg(long, switch = "insecure_skip_tls_verify")]
    pub(super) insecure_skip_tls_verify: Option<bool>,

    #[arg(long, hide = true, allow_hyphen_values = true)]
    pub(super) token: Option<String>,
    #[arg(long, hide = true, alias = "client_certificate")]
    pub(super) client_certificate: Option<String>,
    #[arg(long, hide = true, alias = "client_key")]
    pub(super) client_key: Option<String>,
    #[arg(long, hide = true)]
    pub(super) username: Option<String>,
    #[arg(long, hide = true, allow_hyphen_values = true)]
    pub(super) password: Option<String>,

    #[arg(long = "as", hide = true, value_name = "USER")]
    pub(super) as_user: Option<String>,
    #[arg(long, hide = true, alias = "as_group")]
    pub(super) as_group: Vec<String>,
    #[arg(long, hide = true, alias = "as_uid")]
    pub(super) as_uid: Option<String>,

    #[arg(long, hide = true, alias = "request_timeout", value_parser = seconds_or_duration)]
    pub(super) request_timeout: Option<Duration>,
    #[arg(long, switch = "match_server_version")]
    pub(super) match_server_version: Option<bool>,
    #[arg(long, switch = "warnings_as_errors")]
    pub(super) warnings_as_errors: Option<bool>,
    #[arg(long, hide = true)]
    pub(super) kuberc: Option<String>,

    #[command(flatten)]
    _ignored: Ignored,
}

// These are about kubectl's own log, cache and profiler. Answers are never compressed.
#[derive(Clone, Default, Args)]
struct Ignored {
    #[arg(short, long, hide = true, allow_negative_numbers = true)]
    v: Option<i32>,
    #[arg(long, hide = true)]
    vmodule: Option<String>,
    #[arg(long, hide = true, alias = "log_flush_frequency")]
    log_flush_frequency: Option<String>,
    #[arg(long, hide = true, alias = "cache_dir")]
    cache_dir: Option<OsString>,
    #[arg(long, hide = true)]
    profile: Option<String>,
    #[arg(long, hide = true, alias = "profile_output")]
    profile_output: Option<OsString>,
    #[arg(long, switch = "disable_compression")]
    disable_compression: Option<bool>,
}

trait Switch {
    /// A hidden flag that is written `--name` or `--name=BOOL`.
    fn switch(self, alias: &'static str) -> Self;
}

impl Switch for Arg {
    fn switch(self, alias: &'static str) -> Self {
        (self.hide(true).alias(alias).action(Set).value_parser(BoolishValueParser::new()))
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
    }
}

fn seconds_or_duration(text: &str) -> Result<Duration, &'static str> {
    let with_unit = || parse_duration(&format!("0{text}s")).ok();
    (parse_duration(text).ok())
        .or_else(|| text.bytes().all(|it| it.is_ascii_digit()).then(with_unit)?)
        .ok_or("write a number of seconds, or a duration such as 30s or 2m")
}

/// The flag's value, unless it is empty.
pub(super) fn given(flag: &Option<String>) -> Option<String> {
    flag.clone().filter(|value| !value.is_empty())
}

#[cfg(test)]
pub(super) mod tests {
    use clap::{Command, FromArgMatches};

    use super::*;

    pub fn parse(words: &str) -> Result<ConnectionFlags, clap::Error> {
        let command = ConnectionFlags::augment_args(Command::new("test").no_binary_name(true));
        ConnectionFlags::from_arg_matches(&command.try_get_matches_from(words.split_whitespace())?)
    }

    #[test]
    fn a_request_timeout_needs_no_unit() {
        for (text, millis) in [("30", 30_000), ("1m", 60_000), ("1.5s", 1500), ("0", 0), ("", 0)] {
            let flags = parse(&format!("--request-timeout={text}")).unwrap();
            assert_eq!(flags.request_timeout, Some(Duration::from_millis(millis)), "{text}");
        }
        for text in ["soon", "1.5", "1d", "-1", "99999999999999999999"] {
            assert!(parse(&format!("--request-timeout={text}")).is_err(), "{text}");
        }
    }

    #[test]
    fn a_switch_takes_a_value_only_after_an_equals_sign() {
        for (rest, on) in [("", true), ("=true", true), ("=1", true), ("=F", false)] {
            let flags = parse(&format!("--insecure-skip-tls-verify{rest}")).unwrap();
            assert_eq!(flags.insecure_skip_tls_verify, Some(on), "{rest}");
        }
        assert!(parse("--insecure-skip-tls-verify false").is_err());
    }
}
