//! Feeds the entries to both engines, and notes where they part.
//!
//! In full detail the engine in force is told just what the agent's was. In the overview it cannot be, so
//! there the recorded victims stand, also for the trial wherever its terms are the same.

use std::sync::Arc;
use std::time::Duration;

use super::ahead::ReadingsAhead;
use super::terms::{agree, agree_on, doubts, unread_limits};
use super::trial::Trial;
use super::{Difference, Replay, Taken};
use crate::api::{EffectivePolicy, Mode};
use crate::decide::{Action, Engine, Event, Feed, SavedEngine, Start};
use crate::model::{Moment, Source, UsageSnapshot};
use crate::recording::read::Dated;
use crate::recording::write::standing_events;
use crate::recording::{Detail, Entry, Recording, Remedy, RemedyKind};

/// Between two steps of the overview, the engine is given a sample this often.
const SAMPLE_EVERY: Duration = Duration::from_secs(5);
/// Every snapshot that it asks for is made up for this long after a crossing or a victim, and fewer later.
const CLOSELY_FOR: Duration = Duration::from_mins(3);
const SNAPSHOT_LATER: Duration = Duration::from_secs(65);

pub struct Player<'a, I> {
    recording: &'a Recording,
    readings: ReadingsAhead<I>,
    replay: &'a mut Replay,
    in_force: Engine,
    policy_in_force: Arc<EffectivePolicy>,
    trial: Option<Trial>,
    knows_namespaces: bool,
    /// The trial is not being run, since it would repeat the engine in force.
    is_idle: bool,
    /// What the engine in force has just done, and the next entries must confirm.
    unconfirmed: Vec<Remedy>,
    now: Moment,
    closely_until: Moment,
}

impl<'a, I: Iterator<Item = Dated>> Player<'a, I> {
    pub fn new(
        recording: &'a Recording,
        entries: I,
        trial: Option<Trial>,
        knows_namespaces: bool,
        replay: &'a mut Replay,
    ) -> Self {
        Self {
            recording,
            readings: ReadingsAhead::new(entries),
            replay,
            in_force: Engine::new(Start::default()),
            policy_in_force: Arc::default(),
            trial,
            knows_namespaces,
            is_idle: false,
            unconfirmed: Vec::new(),
            now: recording.start(),
            closely_until: Moment::default(),
        }
    }

    pub fn play(mut self) {
        while let Some(&Dated { at, detail, .. }) = self.readings.peek(0) {
            if detail == Detail::Overview {
                self.wake_trial();
                self.sample_until(at);
            }
            let Some(Dated { entry, .. }) = self.readings.next() else { break };
            self.now = at;
            match (entry, detail) {
                (Entry::Engine(saved), _) => self.restore(*saved),
                (Entry::Event(event), Detail::Full) => self.tell_both(event),
                (Entry::Event(event), Detail::Overview) => self.tell_of_step(event),
                (Entry::Remedy(remedy), _) => self.note_recorded(remedy, detail),
                _ => {}
            }
        }
        self.replay.repeats_the_agent &= self.unconfirmed.is_empty();
    }

    fn has_parted(&self) -> bool {
        self.replay.first_difference.is_some()
    }

    fn part_over(&mut self, remedy: &Remedy) {
        let Taken { time, seconds_between_readings, .. } = self.taken(remedy.clone(), true);
        self.replay.first_difference.get_or_insert(Difference { time, seconds_between_readings });
    }

    fn restore(&mut self, saved: SavedEngine) {
        self.in_force = Engine::restore(saved);
        self.note_policy(Arc::clone(&self.in_force.inputs().policy));
        if self.has_parted() {
            standing_events(self.in_force.inputs())
                .into_iter()
                .for_each(|it| self.tell_trial(it, None));
        } else if let Some(trial) = &mut self.trial {
            trial.catch_up(&self.in_force, self.now);
            self.is_idle = agree(&self.policy_in_force, &trial.policy);
        }
    }

    fn wake_trial(&mut self) {
        if let Some(trial) = self.trial.as_mut().filter(|_| std::mem::take(&mut self.is_idle)) {
            // The policy in force is the same, so nothing of the trial's own state is used.
            trial.catch_up(&self.in_force, self.now);
        }
    }

    fn note_policy(&mut self, policy: Arc<EffectivePolicy>) {
        self.warn(self.trial.as_ref().and_then(|trial| unread_limits(&policy, &trial.policy)));
        self.policy_in_force = policy;
    }

    fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            if !self.replay.warnings.contains(&warning) {
                self.replay.warnings.push(warning);
            }
        }
    }

    fn tell_both(&mut self, event: Event) {
        self.replay.repeats_the_agent &= self.unconfirmed.is_empty();
        let is_new_policy = matches!(event, Event::Rules { .. });
        if let Event::Rules { policy, .. } = &event {
            self.wake_trial();
            self.note_policy(Arc::clone(policy));
        }
        let for_trial =
            self.trial.as_ref().filter(|_| !self.is_idle).map(|it| self.event_for(it, &event));
        let actions = self.in_force.handle(event, self.now);
        self.unconfirmed = actions.iter().filter_map(Remedy::of).collect();
        match for_trial {
            None => {
                self.unconfirmed.clone().into_iter().for_each(|it| self.note_replayed(it, false))
            }
            Some(event) => {
                event.into_iter().for_each(|event| self.tell_trial(event, Some(&actions)))
            }
        }
        if is_new_policy && !self.has_parted() {
            self.is_idle =
                self.trial.as_ref().is_some_and(|it| agree(&self.policy_in_force, &it.policy));
        }
    }

    /// An outcome counts for the trial's order for the same pod, if it has one.
    fn event_for(&self, trial: &Trial, event: &Event) -> Option<Event> {
        let Event::Outcome(id, outcome) = event else { return Some(event.clone()) };
        let real = self.in_force.orders().find(|order| order.id == *id)?;
        let own = trial.engine.orders().find(|order| order.pod.id == real.pod.id)?;
        Some(Event::Outcome(own.id, outcome.clone()))
    }

    fn tell_of_step(&mut self, event: Event) {
        match event {
            Event::Rules { ref policy, .. } => self.note_policy(Arc::clone(policy)),
            Event::Limits(_) if self.agrees_on(&Source::ContainerLimits) => return,
            Event::Usage(Feed::Cgroups, mut snapshot) => {
                // A step may come a while after its snapshot, which must not look stale for that.
                Arc::make_mut(&mut snapshot).sample.at = self.now;
                let sample = Event::Sample(Feed::Cgroups, snapshot.sample.clone());
                self.tell_trial(sample, None);
                if self.last_snapshot(Feed::Cgroups) != Some(self.now) {
                    self.tell_trial(Event::Usage(Feed::Cgroups, snapshot), None);
                }
                return;
            }
            _ => {}
        }
        self.tell_trial(event, None);
    }

    /// Fills the time up to the next step with samples, since `for` and the other timers need them.
    fn sample_until(&mut self, step: Moment) {
        while self.trial.is_some() && self.now + SAMPLE_EVERY < step {
            self.now += SAMPLE_EVERY;
            let Some(cgroups) = self.readings.sample(Feed::Cgroups, self.now) else { return };
            if let Some(disks) = self.readings.sample(Feed::Disks, self.now) {
                self.tell_trial(Event::Sample(Feed::Disks, disks), None);
            }
            self.tell_trial(Event::Sample(Feed::Cgroups, cgroups), None);
        }
    }

    fn agrees_on(&self, source: &Source) -> bool {
        self.trial
            .as_ref()
            .is_none_or(|trial| agree_on(&self.policy_in_force, &trial.policy, source))
    }

    /// `real` is what the engine in force did on the same event, in full detail.
    fn tell_trial(&mut self, event: Event, real: Option<&[Action]>) {
        let Some(trial) = &mut self.trial else { return };
        let short_levels = trial.engine.short_signals().count();
        let actions = trial.handle(event, self.now);
        if trial.engine.short_signals().count() > short_levels {
            self.closely_until = self.now + CLOSELY_FOR;
        }
        let mut unmatched = Vec::from_iter(real.into_iter().flatten().filter_map(Remedy::of));
        for action in &actions {
            if let Action::ReadUsage { feed, hurry } = *action {
                let is_read =
                    |it: &Action| matches!(it, Action::ReadUsage { feed: own, .. } if *own == feed);
                if !real.is_some_and(|real| real.iter().any(is_read))
                    && let Some(snapshot) = self.make_up_snapshot(feed, hurry)
                {
                    self.tell_trial(Event::Usage(feed, Arc::new(snapshot)), real.map(|_| &[][..]));
                }
            }
            let Some(remedy) = Remedy::of(action) else { continue };
            self.closely_until = self.now + CLOSELY_FOR;
            if let Some(same) = unmatched.iter().position(|it| it.has_effect_of(&remedy)) {
                unmatched.remove(same);
                self.note_replayed(remedy, self.has_parted());
                continue;
            }
            self.trial.iter_mut().for_each(|trial| trial.carry_out(action, self.now));
            if real.is_some() || self.has_parted() || !self.agrees_on(&remedy.source) {
                self.part_over(&remedy);
                self.note_replayed(remedy, true);
            }
        }
        unmatched.first().into_iter().for_each(|spared| self.part_over(spared));
    }

    fn last_snapshot(&self, feed: Feed) -> Option<Moment> {
        Some(self.trial.as_ref()?.engine.inputs().measured(feed).snapshot.as_ref()?.sample.at)
    }

    fn make_up_snapshot(&mut self, feed: Feed, hurry: bool) -> Option<UsageSnapshot> {
        let trial = self.trial.as_ref()?;
        let last = self.last_snapshot(feed)?;
        let is_short = trial.engine.short_signals().any(|signal| Feed::of(signal) == feed);
        let is_due = self.now < self.closely_until || self.now >= last + SNAPSHOT_LATER;
        let sample = trial.recorded_sample(feed).filter(|_| hurry || (is_short && is_due))?;
        self.readings.snapshot(feed, sample)
    }

    fn note_recorded(&mut self, remedy: Remedy, detail: Detail) {
        let taken = self.taken(remedy.clone(), false);
        self.replay.in_force.push(taken);
        if detail == Detail::Full {
            let is_repeated = self.unconfirmed.first().is_some_and(|it| it.has_effect_of(&remedy));
            self.unconfirmed.drain(..usize::from(is_repeated));
            self.replay.repeats_the_agent &= is_repeated;
        } else if !self.agrees_on(&remedy.source) {
            self.part_over(&remedy);
        } else if !self.has_parted() || !self.is_taken_already(&remedy) {
            self.note_replayed(remedy, self.has_parted());
        }
    }

    /// Whether the trial has done the same to the pod, or has removed it.
    fn is_taken_already(&self, remedy: &Remedy) -> bool {
        self.replay.replayed.iter().filter(|it| it.estimate).any(
            |Taken { remedy: earlier, .. }| {
                let removes =
                    earlier.mode != Mode::DryRun && matches!(earlier.kind, RemedyKind::Method(_));
                earlier.has_effect_of(remedy) || (removes && earlier.pod == remedy.pod)
            },
        )
    }

    fn note_replayed(&mut self, remedy: Remedy, estimate: bool) {
        if let Some(Trial { policy, .. }) = &self.trial {
            self.warn(doubts(&self.policy_in_force, policy, &remedy.source, self.knows_namespaces));
        }
        // In the overview, the recorded victim may have come before the trial's own.
        if !(estimate && self.is_taken_already(&remedy)) {
            let taken = self.taken(remedy, estimate);
            self.replay.replayed.push(taken);
        }
    }

    fn taken(&mut self, remedy: Remedy, estimate: bool) -> Taken {
        let feed = remedy.source.signal().map_or(Feed::Cgroups, Feed::of);
        let seconds_between_readings =
            self.readings.spacing(feed, self.now).as_millis() as f64 / 1000.0;
        Taken { time: self.recording.time_of(self.now), remedy, estimate, seconds_between_readings }
    }
}
