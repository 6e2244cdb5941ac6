//! Refuses a `--kuberc` that would have changed what kubectl does, since its defaults are not applied.

use std::path::Path;

use serde::Deserialize;

/// The commands of kubectl that bailiff stands in for.
const COMMANDS: [&str; 3] = ["drain", "cordon", "uncordon"];

#[derive(Debug, thiserror::Error)]
pub enum KubercError {
    #[error("cannot read --kuberc: {0}")]
    Unreadable(#[from] std::io::Error),
    #[error("--kuberc is not a file of kubectl's preferences")]
    Malformed,
    #[error("--kuberc has defaults for {0}, which bailiff does not apply; give them as flags")]
    HasDefaults(String),
}

#[derive(Deserialize)]
struct Preference {
    #[serde(alias = "overrides")]
    defaults: Option<Vec<Defaults>>,
}

#[derive(Deserialize)]
struct Defaults {
    command: String,
}

pub fn check(path: &Path) -> Result<(), KubercError> {
    check_text(&std::fs::read_to_string(path)?)
}

fn check_text(text: &str) -> Result<(), KubercError> {
    let documents: Vec<Preference> =
        serde_saphyr::from_multiple(text).map_err(|_| KubercError::Malformed)?;
    let mut defaults = documents.into_iter().flat_map(|it| it.defaults.unwrap_or_default());
    (defaults.find(|it| COMMANDS.contains(&it.command.trim())))
        .map_or(Ok(()), |it| Err(KubercError::HasDefaults(it.command)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_defaults_for_the_commands_that_bailiff_has_are_refused() {
        for text in ["", "aliases: [{name: d, command: drain}]", "defaults: [{command: apply}]"] {
            assert!(check_text(text).is_ok(), "{text}");
        }
        for text in [
            "defaults: [{command: drain, options: [{name: context, default: a}]}]",
            "kind: Preference\n---\noverrides: [{command: get}, {command: cordon}]",
        ] {
            assert!(matches!(check_text(text), Err(KubercError::HasDefaults(_))), "{text}");
        }
        assert!(matches!(check_text("["), Err(KubercError::Malformed)));
    }
}
