//! What a policy may not say, as CEL for the API server. `checks.rs` refuses the same in the program.
//! The policies in `tests/fixtures/policies` hold the two to the same answers.

use serde_json::Value;

use super::{container_limits, defaults};
use crate::api::{Level, Resource, Signal, Threshold, Unit, UnknownSignal, cel};

pub const MAX_EVICTIONS_PER_MINUTE: u32 = 1000;
pub const MAX_NAMESPACES: usize = 256;
pub const MAX_PROTECTIONS: usize = 32;

pub const ZERO: &str = "must be above zero; to turn the level off, set enabled: false";
pub const HARD_HOLD: &str = "the hard level acts at once; only soft takes `for`";
pub const BYTE_SUFFIX: &str = "PIDs and inodes are counted, so Ki, Mi and Gi do not apply; \
                           write a number or a percentage";
pub const DISK_KILL: &str = "Kill and Restart free no disk; use Evict or Delete";
pub const SUGGESTED_KILL: &str = "Kill and Restart cannot be suggested; \
                              use Evict or Delete, or give the level mode: Enforce";
pub const SOFT_FIRST: &str = "soft must be crossed first, so it needs the larger threshold";

pub fn for_level() -> [Value; 1] {
    let above_zero = format!(
        "!has(self.threshold) || {} > 0.0
         || (type(self.threshold) == string && !self.threshold.endsWith('%') && !isQuantity(self.threshold))",
        cel::number("self.threshold")
    );
    [cel::rule_at(".threshold", &above_zero, ZERO)]
}

pub fn for_signal() -> [Value; 2] {
    let (soft, hard) = ("self.soft.threshold", "self.hard.threshold");
    let ordered = format!(
        "!(has(self.soft) && has({soft}) && has(self.hard) && has({hard})) || {} || {} || {} != {} || {} >= {}",
        is_off("self.soft"),
        is_off("self.hard"),
        cel::ends_with(soft, "%"),
        cel::ends_with(hard, "%"),
        cel::number(soft),
        cel::number(hard),
    );
    [
        cel::rule_at(".hard.for", "!has(self.hard) || !has(self.hard.__for__)", HARD_HOLD),
        cel::rule_at(
            ".soft.threshold",
            &ordered,
            &format!("is below the hard threshold; {SOFT_FIRST}"),
        ),
    ]
}

/// The rules that depend on which signal it is. One rule for each, since only so can a failure
/// name its field.
pub fn for_signals() -> Vec<Value> {
    let names = Signal::ALL.map(Signal::name);
    let known = format!("self.all(name, name in {})", cel::list(names));
    let mut rules = vec![cel::rule(&known, &UnknownSignal.to_string())];
    for signal in Signal::ALL {
        let own = format!("self['{signal}']");
        let mut refuse = |field: &str, wrong: String, message: &str| {
            let expression = format!("!('{signal}' in self && {} && {wrong})", has(&own, field));
            rules.push(cel::rule_at(&format!("['{signal}'].{field}"), &expression, message));
        };
        if signal.unit() != Unit::Bytes {
            for field in ["soft.threshold", "hard.threshold", "minimumReclaim"] {
                refuse(field, cel::ends_with(&format!("{own}.{field}"), "i"), BYTE_SUFFIX);
            }
        }
        if signal.resource() == Resource::Disk {
            for field in ["soft.method", "hard.method"] {
                refuse(field, format!("{own}.{field} in ['Kill', 'Restart']"), DISK_KILL);
            }
        }
        // Its hard level may come from memory.available, which is left to our own check.
        if signal != Signal::AllocatableMemory {
            let hard = defaults::hard_threshold(signal);
            let shown = hard.show(signal.unit());
            let message = format!("is below the default hard threshold of {shown}; {SOFT_FIRST}");
            refuse("soft.threshold", below_default(&own, hard), &message);
        }
    }
    rules
}

pub fn for_spec() -> Vec<Value> {
    let own = "self.signals[name]";
    let unsuggested = |level: Level| {
        let level = level.name();
        let expression = format!(
            "!has(self.signals) || self.signals.all(name,
               !({} && {own}.{level}.method in ['Kill', 'Restart'])
               || (has({own}.{level}.mode) ? {own}.{level}.mode : has({own}.mode) ? {own}.mode
                   : has(self.mode) ? self.mode : 'DryRun') != 'Suggest')",
            has(own, &format!("{level}.method")),
        );
        cel::rule_at(".signals", &expression, &format!("{level}.method: {SUGGESTED_KILL}"))
    };
    Level::ALL.map(unsuggested).into_iter().chain([container_limits::rule_for_spec()]).collect()
}

/// CEL: the signal's soft threshold is below `hard` on any node, and `hard` is in force.
fn below_default(signal: &str, hard: Threshold) -> String {
    let soft = format!("{signal}.soft.threshold");
    let (is_share, number) = (cel::ends_with(&soft, "%"), cel::number(&soft));
    let below = match hard {
        Threshold::Share { per_million, max: u64::MAX, .. } => {
            format!("{is_share} && {number} < {:?}", f64::from(per_million) / 1e4)
        }
        bounded => format!("!{is_share} && {number} < {}.0", bounded.of(0)),
    };
    let (signal_off, soft_off) = (is_off(signal), is_off(&format!("{signal}.soft")));
    let hard_off = is_off(&format!("{signal}.hard"));
    format!(
        "!{signal_off} && !{soft_off}
         && !(has({signal}.hard) && (has({signal}.hard.threshold) || {hard_off})) && {below}"
    )
}

/// CEL: `field`, of one or two steps, is set in `object`.
fn has(object: &str, field: &str) -> String {
    match field.split_once('.') {
        Some((step, _)) => format!("has({object}.{step}) && has({object}.{field})"),
        None => format!("has({object}.{field})"),
    }
}

fn is_off(object: &str) -> String {
    format!("(has({object}.enabled) && !{object}.enabled)")
}
