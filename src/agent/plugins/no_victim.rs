//! Decides when the operator is told that a plugin sees pressure and chooses no victim.

use std::collections::BTreeSet;

use crate::api::Level;
use crate::model::{PluginName, PluginStatus};

/// Gives one message for a plugin, until its hard threshold is no longer met.
#[derive(Default)]
pub struct NoVictimEvents {
    written: BTreeSet<PluginName>,
}

impl NoVictimEvents {
    pub fn due(&mut self, plugins: &[PluginStatus]) -> Vec<String> {
        let met = plugins.iter().filter_map(|it| it.name.as_ref().zip(it.threshold.as_ref()));
        let hard = met.filter(|(_, it)| it.level == Level::Hard);
        self.written.retain(|written| hard.clone().any(|(name, _)| name == written));
        // With no cause there is nothing to tell: the plugin may only be waiting after a victim.
        hard.filter(|(_, it)| it.no_victim && it.cause.is_some())
            .filter(|(name, _)| self.written.insert(PluginName::clone(name)))
            .map(|(name, it)| format!("The plugin {name} chooses no victim. It says: {it}"))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Health, PluginThreshold};

    fn plugin(threshold: Option<(Option<&str>, bool)>) -> [PluginStatus; 1] {
        let threshold = threshold.map(|(cause, no_victim)| PluginThreshold {
            level: Level::Hard,
            summary: "load is 2".into(),
            cause: cause.map(String::from),
            no_victim,
        });
        let (socket, name) = ("p.sock".into(), Some("p".into()));
        [PluginStatus { socket, name, health: Health::Healthy, problem: None, threshold }]
    }

    #[test]
    fn a_cause_is_written_once_while_the_threshold_is_met() {
        let mut events = NoVictimEvents::default();
        let mut due = |threshold| events.due(&plugin(threshold));
        assert!(due(Some((Some("a backup"), false))).is_empty());
        assert!(due(Some((None, true))).is_empty());
        let message = ["The plugin p chooses no victim. It says: load is 2: a backup"];
        assert_eq!(due(Some((Some("a backup"), true))), message);
        assert!(due(Some((Some("other figures"), true))).is_empty());
        assert!(due(None).is_empty());
        assert_eq!(due(Some((Some("a backup"), true))), message);
    }
}
