//! Which pods are left alone, and why.

use kube::core::SelectorExt;

use super::Pod;
use crate::api::{Level, Protection};

/// As a label or an annotation with the value `true`, shields a pod from soft evictions.
pub const PROTECT_KEY: &str = "bailiff.dev/protect";
/// The priority of `system-cluster-critical`; `system-node-critical` is above it.
pub const CRITICAL_PRIORITY: i32 = 2_000_000_000;

/// Why a pod is never a victim. No tenant can claim one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Exemption {
    #[error("static pod")]
    Static,
    #[error("system-critical priority")]
    Critical,
    #[error("part of bailiff")]
    Own,
    #[error("its namespace is in protect.namespaces")]
    Namespace,
}

/// Why a pod is no soft victim. A tenant controls these, so they do not stop the hard level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Protected {
    #[error("it has {PROTECT_KEY}")]
    Marked,
    #[error("matches protect.podSelectors")]
    Selector,
    #[error("has an annotation in protect.annotationKeys")]
    Annotation,
    #[error("DaemonSet pod")]
    DaemonSet,
}

/// Why a pod may not be the victim of an order. It reads on from "the pod is".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Ineligible {
    #[error("exempt: {0}")]
    Exempt(Exemption),
    #[error("protected from soft evictions: {0}")]
    Protected(Protected),
}

impl Pod {
    /// The check that signals, plugins and the controller all make before an order stands.
    pub fn ineligible(
        &self,
        level: Level,
        protect: &Protection,
        own_namespace: &str,
    ) -> Option<Ineligible> {
        let protected = || self.protection(protect).filter(|_| level == Level::Soft);
        (self.exemption(protect, own_namespace).map(Ineligible::Exempt))
            .or_else(|| protected().map(Ineligible::Protected))
    }

    /// `own_namespace` is where bailiff runs: only there does its label count, since anyone can copy a label.
    pub fn exemption(&self, protect: &Protection, own_namespace: &str) -> Option<Exemption> {
        let labelled_ours =
            self.labels.get("app.kubernetes.io/part-of").is_some_and(|name| name == "bailiff");
        if self.static_uid.is_some() {
            Some(Exemption::Static)
        } else if self.id.namespace == own_namespace && labelled_ours {
            Some(Exemption::Own)
        } else if self.priority >= CRITICAL_PRIORITY {
            Some(Exemption::Critical)
        } else {
            protect.namespaces.contains(&self.id.namespace).then_some(Exemption::Namespace)
        }
    }

    pub fn protection(&self, protect: &Protection) -> Option<Protected> {
        if [&self.labels, &self.annotations]
            .iter()
            .any(|map| map.get(PROTECT_KEY).is_some_and(|on| on == "true"))
        {
            Some(Protected::Marked)
        } else if protect.pod_selectors.iter().any(|selector| selector.matches(&self.labels)) {
            Some(Protected::Selector)
        } else if protect.annotation_keys.iter().any(|key| self.annotations.contains_key(key)) {
            Some(Protected::Annotation)
        } else {
            let daemon = self.owner.as_ref().is_some_and(|owner| owner.kind == "DaemonSet");
            (daemon && protect.daemon_sets).then_some(Protected::DaemonSet)
        }
    }
}
