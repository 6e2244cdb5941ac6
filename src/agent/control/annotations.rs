//! Keeps other people's annotations from the engine, and so from the checkpoint and the recording.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::api::KatalystQosLevel;
use crate::model::{KATALYST_NOTICE_KEY, Pod, Pods};

const OWN_PREFIX: &str = "bailiff.dev/";

#[derive(Default)]
pub struct ReducedPods {
    whole: Arc<Pods>,
    reduced: Arc<Pods>,
    /// The policy's `protect.annotationKeys`. That a pod has one is kept, without the value.
    keys: Vec<String>,
}

impl ReducedPods {
    pub fn update(&mut self, pods: Arc<Pods>, keys: &[String]) -> Arc<Pods> {
        if self.keys != keys {
            (self.keys, self.reduced) = (keys.into(), Arc::default());
        }
        let reduced = pods.iter().map(|(uid, pod)| {
            let is_unchanged = |_: &_| self.whole.get(uid).is_some_and(|it| Arc::ptr_eq(it, pod));
            let known = self.reduced.get(uid).filter(is_unchanged).cloned();
            (Arc::clone(uid), known.unwrap_or_else(|| reduce(pod, keys)))
        });
        self.reduced = Arc::new(reduced.collect());
        self.whole = pods;
        Arc::clone(&self.reduced)
    }

    /// `None` if the keys are the same.
    pub fn under_new_keys(&mut self, keys: &[String]) -> Option<Arc<Pods>> {
        (self.keys != keys).then(|| self.update(Arc::clone(&self.whole), keys))
    }
}

/// Of Katalyst's keys, only the few values that mean something are let through.
fn is_read(key: &str, value: &str) -> bool {
    match key {
        KATALYST_NOTICE_KEY => value.eq_ignore_ascii_case("true"),
        KatalystQosLevel::KEY => KatalystQosLevel::from_name(value).is_some(),
        _ => key.starts_with(OWN_PREFIX),
    }
}

fn reduce(pod: &Arc<Pod>, keys: &[String]) -> Arc<Pod> {
    let kept = pod.annotations.iter().filter_map(|(key, value)| match is_read(key, value) {
        true => Some((key.clone(), value.clone())),
        false => keys.contains(key).then(|| (key.clone(), String::new())),
    });
    let annotations = BTreeMap::from_iter(kept);
    if annotations == pod.annotations {
        return Arc::clone(pod);
    }
    Arc::new(Pod { annotations, ..Pod::clone(pod) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn katalysts_annotations_are_kept_only_with_a_value_that_means_something() {
        for (values, kept) in [(["TRUE", "reclaimed_cores"], 2), (["secret", "secret"], 0)] {
            let given = [KATALYST_NOTICE_KEY, KatalystQosLevel::KEY].into_iter().zip(values);
            let annotations = given.map(|(key, value)| (key.into(), value.into())).collect();
            let pod = reduce(&Arc::new(Pod { annotations, ..Pod::default() }), &[]);
            assert_eq!((pod.annotations.len(), pod.notice_channels().file), (kept, kept > 0));
        }
    }

    #[test]
    fn only_bailiffs_own_annotations_and_the_keys_of_the_policy_are_kept() {
        let given = [("bailiff.dev/protect", "true"), ("keep", "secret"), ("other", "secret")];
        let annotations = given.map(|(key, value)| (key.into(), value.into())).into();
        let pods = Pods::from([("uid".into(), Arc::new(Pod { annotations, ..Pod::default() }))]);
        let shown = |pods: Arc<Pods>| serde_json::json!(pods["uid"].annotations);
        let mut reduced = ReducedPods::default();
        assert_eq!(
            shown(reduced.update(pods.into(), &[])),
            serde_json::json!({"bailiff.dev/protect": "true"})
        );
        assert!(reduced.under_new_keys(&[]).is_none());
        assert_eq!(
            shown(reduced.under_new_keys(&["keep".into()]).unwrap()),
            serde_json::json!({"bailiff.dev/protect": "true", "keep": ""})
        );
    }
}
