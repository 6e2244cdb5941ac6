//! Turns what the engine wants on the node into taints and conditions.

use crate::api::{CONTAINER_LIMITS, show_duration};
use crate::cluster::{Condition, Marks};
use crate::decide::{NodeMarks, POLICY_HOLD};
use crate::model::{
    LIMITS_CONDITION, PLUGIN_CONDITION, Pressure, PressureCause, THROTTLE_CONDITION,
    condition_type, taint_key,
};

pub fn marks(wanted: &NodeMarks) -> Marks {
    let pressure = &wanted.pressure;
    let taint =
        |pressure: &Pressure| Some((taint_key(pressure.signal.resource()), pressure.taint?));
    let condition = |pressure: &Pressure| Condition {
        kind: condition_type(pressure.signal.resource()),
        reason: pressure.cause.name(),
        message: describe(pressure),
    };
    let plugin_taints =
        wanted.plugin_taints.iter().filter_map(|taint| Some((taint.key.clone(), taint.effect?)));
    let held = |kind, source: &str| Condition {
        kind,
        reason: PressureCause::PolicyChange.name(),
        message: format!(
            "a change of policy lets {source} act (dry run for {}: no pod is evicted)",
            show_duration(POLICY_HOLD)
        ),
    };
    let held_plugin =
        wanted.held_plugin.as_ref().map(|it| held(PLUGIN_CONDITION, &format!("the plugin {it}")));
    let held_limits = wanted.holds_limits.then(|| held(LIMITS_CONDITION, CONTAINER_LIMITS));
    let no_throttle = wanted.missing_throttle.map(|why| Condition {
        kind: THROTTLE_CONDITION,
        reason: why.name(),
        message: why.to_string(),
    });
    let others = [held_plugin, held_limits, no_throttle].into_iter().flatten();
    Marks {
        taints: pressure.iter().filter_map(taint).chain(plugin_taints).collect(),
        conditions: pressure.iter().map(condition).chain(others).collect(),
    }
}

/// Holds no figure, so that the node is written once for each spell of pressure.
pub fn describe(pressure: &Pressure) -> String {
    let note = match pressure.cause {
        PressureCause::ThresholdCrossed => "",
        PressureCause::DryRun => " (dry run: no pod is evicted)",
        PressureCause::PolicyChange => {
            let hold = show_duration(POLICY_HOLD);
            &format!(" through a change of policy (dry run for {hold}: no pod is evicted)")
        }
    };
    format!("{} fell below its {} threshold{note}", pressure.signal, pressure.level.name())
}
