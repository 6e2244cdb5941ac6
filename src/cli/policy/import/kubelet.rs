//! What a kubelet makes of its settings. Those that it would not start with are refused.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, bail, ensure};

use super::settings::{BySignal, KubeletSettings};
use crate::api::{PolicyError, Signal, Threshold, WHOLE_SHARE, parse_duration, parse_quantity};

const DEFAULT_HARD: [(Signal, Threshold); 5] = [
    (Signal::Memory, Threshold::Amount(100 << 20)),
    (Signal::NodefsBytes, Threshold::share(100_000)),
    (Signal::NodefsInodes, Threshold::share(50_000)),
    (Signal::ImagefsBytes, Threshold::share(150_000)),
    (Signal::ImagefsInodes, Threshold::share(50_000)),
];
const DEFAULT_TRANSITION: Duration = Duration::from_secs(300);
/// The kubelet copies these from nodefs or imagefs, over whatever was written.
pub const DERIVED: [Signal; 2] = [Signal::ContainerfsBytes, Signal::ContainerfsInodes];

pub struct KubeletEviction {
    pub hard: BTreeMap<Signal, Threshold>,
    /// With how long each must stay crossed.
    pub soft: BTreeMap<Signal, (Threshold, Duration)>,
    pub minimum_reclaim: BTreeMap<Signal, Threshold>,
    pub max_pod_grace: Duration,
    pub transition: Duration,
    /// Whether the hard memory threshold also guards allocatable memory.
    pub guards_allocatable: bool,
    pub warnings: Vec<String>,
}

impl KubeletEviction {
    pub fn new(settings: KubeletSettings) -> anyhow::Result<Self> {
        let mut warnings = settings.warnings;
        let mut thresholds = |field, map: &Option<BySignal>| {
            read_map(field, map, |signal, text| threshold(field, signal, text, &mut warnings))
        };
        let mut hard = thresholds("evictionHard", &settings.eviction_hard)?;
        let soft = thresholds("evictionSoft", &settings.eviction_soft)?;
        let keeps_defaults = settings.eviction_hard.is_none()
            || settings.merge_default_eviction_settings == Some(true);
        if keeps_defaults {
            for (signal, default) in DEFAULT_HARD {
                hard.entry(signal).or_insert(Some(default));
            }
        }
        let dropped = DEFAULT_HARD.iter().filter(|(signal, _)| !hard.contains_key(signal));
        let dropped: Vec<_> = dropped.map(|(signal, _)| signal.name()).collect();
        if !dropped.is_empty() {
            warnings.push(format!(
                "evictionHard replaces all of the kubelet's defaults, so it has no hard threshold for {}",
                dropped.join(", ")
            ));
        }

        let holds = &settings.eviction_soft_grace_period;
        let holds =
            read_map("evictionSoftGracePeriod", holds, |_, text| Ok(parse_duration(text)?))?;
        let soft = in_force(soft).map(|(signal, threshold)| match holds.get(&signal) {
            Some(&hold) => Ok((signal, (threshold, hold))),
            None => bail!(
                "evictionSoftGracePeriod[{signal}]: the kubelet needs one for each soft threshold"
            ),
        });
        let reclaim = &settings.eviction_minimum_reclaim;
        let transition =
            settings.eviction_pressure_transition_period.as_deref().map(parse_duration);
        let transition = transition
            .transpose()
            .map_err(|error| PolicyError::new("evictionPressureTransitionPeriod", error))?;
        let grace = settings.eviction_max_pod_grace_period.unwrap_or(0).max(1);
        Ok(Self {
            hard: in_force(hard).collect(),
            soft: soft.collect::<anyhow::Result<_>>()?,
            minimum_reclaim: read_map("evictionMinimumReclaim", reclaim, |_, text| amount(text))?,
            max_pod_grace: Duration::from_secs(grace.unsigned_abs().into()),
            transition: transition.unwrap_or(DEFAULT_TRANSITION),
            guards_allocatable: settings
                .enforce_node_allocatable
                .is_none_or(|scopes| scopes.iter().any(|scope| scope == "pods")),
            warnings,
        })
    }
}

fn in_force(map: BTreeMap<Signal, Option<Threshold>>) -> impl Iterator<Item = (Signal, Threshold)> {
    map.into_iter().filter_map(|(signal, threshold)| Some((signal, threshold?)))
}

fn read_map<T>(
    field: &str,
    map: &Option<BySignal>,
    mut read: impl FnMut(Signal, &str) -> anyhow::Result<T>,
) -> Result<BTreeMap<Signal, T>, PolicyError> {
    let entries = map.iter().flatten().map(|(name, value)| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Signal::from_name(name)
            .context("the kubelet has no such signal")
            .and_then(|signal| Ok((signal, read(signal, &text)?)))
            .map_err(|error| PolicyError::new(&format!("{field}[{name}]"), error))
    });
    entries.collect()
}

/// `None` for one that does not carry over.
fn threshold(
    field: &str,
    signal: Signal,
    text: &str,
    warnings: &mut Vec<String>,
) -> anyhow::Result<Option<Threshold>> {
    let threshold = amount(text)?;
    ensure!(threshold != Threshold::Amount(0), "must be above zero; 0% turns a threshold off");
    let mut warn = |what| warnings.push(format!("{field}[{signal}] {what}"));
    match threshold {
        _ if DERIVED.contains(&signal) => warn("is overwritten by the kubelet, and was left out"),
        // The kubelet knows "off" by its spelling.
        Threshold::Share { per_million: WHOLE_SHARE, .. } if text != "100%" => {
            warn("is always crossed, since only exactly 100% turns it off; it was left out");
        }
        Threshold::Share { per_million: 0 | WHOLE_SHARE, .. } => {}
        _ => {
            if text.ends_with('m') {
                warn("ends in m, which the kubelet reads as thousandths; was Mi meant?");
            }
            return Ok(Some(threshold));
        }
    }
    Ok(None)
}

fn amount(text: &str) -> anyhow::Result<Threshold> {
    if let Some(number) = text.strip_suffix('%') {
        let percent = number.parse().ok().filter(|percent| (0.0..=100.0).contains(percent));
        let percent: f64 = percent.with_context(|| format!("{text:?} is not from 0% to 100%"))?;
        return Ok(Threshold::share((percent * 1e4).round() as u32));
    }
    let quantity = parse_quantity(text)?;
    ensure!(!quantity.is_negative(), "{text} is negative");
    Ok(Threshold::Amount(quantity.units()))
}
