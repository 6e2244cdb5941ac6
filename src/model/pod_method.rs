//! Which of a policy's `podMethods` a pod falls under.

use kube::core::SelectorExt;

use super::Pod;
use crate::api::{KatalystQosLevel, PodMethodRule, QosClass};

impl Pod {
    /// The first rule that matches, and its index.
    pub fn method_rule<'a>(
        &self,
        rules: &'a [PodMethodRule],
    ) -> Option<(usize, &'a PodMethodRule)> {
        rules.iter().enumerate().find(|(_, rule)| {
            rule.pods.as_ref().is_none_or(|selector| selector.matches(&self.labels))
                && allows(&rule.namespaces, &self.id.namespace)
                && allows(&rule.qos_classes, &self.qos_class())
                && allows(&rule.katalyst_qos_levels, &self.katalyst_qos_level())
        })
    }

    fn qos_class(&self) -> QosClass {
        match (self.is_guaranteed, self.is_best_effort) {
            (true, _) => QosClass::Guaranteed,
            (_, true) => QosClass::BestEffort,
            _ => QosClass::Burstable,
        }
    }

    fn katalyst_qos_level(&self) -> KatalystQosLevel {
        let written = [&self.annotations, &self.labels]
            .into_iter()
            .find_map(|map| KatalystQosLevel::from_name(map.get(KatalystQosLevel::KEY)?));
        written.unwrap_or(KatalystQosLevel::Shared)
    }
}

fn allows<T: PartialEq>(list: &[T], own: &T) -> bool {
    list.is_empty() || list.contains(own)
}
