//! Tells a cgroup's directory and inode caches from the kernel memory that it holds, on cgroup v1.
//!
//! v1 gives only their sum. The machine reports the two kinds apart, so each change in the sum is
//! put down to the kind that changed with it. A cache that the host had before is then no cover.

/// A change of this size stands out from the machine's noise, and is booked for good.
const STEP: u64 = 16 << 20;
/// Once the machine has moved this far, it says nothing more about a smaller change.
const DRIFT: u64 = 128 << 20;
/// How far the machine's held figure may swing by itself.
const NOISE: u64 = 64 << 20;

/// The machine's kernel memory.
#[derive(Clone, Copy, Default)]
pub struct MachineKernel {
    pub cache: u64,
    /// Noisy, since it takes in the free pages that each CPU keeps at hand.
    pub held: u64,
    /// How far `held` is above the lowest that it has been.
    pub held_growth: u64,
    /// What a machine of this size needs of `held` for itself.
    pub usual_held: u64,
    /// How many cache objects reclaim has looked at. While this stands, no cache is pushed out.
    pub scanned: Option<u64>,
}

impl MachineKernel {
    /// For kubepods at the first look: the machine's mix, or all that is unusual if that is more.
    pub fn first_guess(&self, total: u64) -> u64 {
        let by_mix = part(total, self.held, self.held.saturating_add(self.cache));
        by_mix.max(self.held.saturating_sub(self.usual_held)).min(total)
    }
}

/// A cgroup's kernel memory.
#[derive(Clone, Copy, Default)]
pub struct Split {
    pub total: u64,
    pub held: u64,
}

impl Split {
    /// How much of `total` is held, if it has the same mix.
    pub fn held_of(&self, total: u64) -> u64 {
        part(total, self.held, self.total)
    }
}

/// All of `amount` if there is no whole to go by.
fn part(amount: u64, share: u64, whole: u64) -> u64 {
    let exact = (u128::from(amount) * u128::from(share)).checked_div(whole.into());
    exact.and_then(|exact| exact.try_into().ok()).unwrap_or(amount)
}

/// One cgroup's account.
pub struct KernelMemoryLedger {
    booked: Split,
    machine: MachineKernel,
    first_held: u64,
    /// The held memory that came while no cache was pushed out, and so is not in doubt.
    certain: u64,
    /// The rise of the machine's held figure that is carried to the next booking, or its fall.
    carried: i128,
    /// The growth that the machine's held figure has not borne out, up to `NOISE`.
    refused: i128,
    /// Whether cache can give way to held memory while the sum stays. That is so at the kubepods
    /// limit, but in a pod it would be a neighbour's doing.
    is_all_pods: bool,
}

impl KernelMemoryLedger {
    pub fn for_all_pods(total: u64, machine: MachineKernel) -> Self {
        Self::new(Split { total, held: machine.first_guess(total) }, machine, true)
    }

    pub fn for_pod(total: u64, machine: MachineKernel, all_pods: Split) -> Self {
        Self::new(Split { total, held: all_pods.held_of(total) }, machine, false)
    }

    fn new(booked: Split, machine: MachineKernel, is_all_pods: bool) -> Self {
        Self {
            booked,
            machine,
            first_held: booked.held,
            certain: 0,
            carried: 0,
            refused: 0,
            is_all_pods,
        }
    }

    pub fn split(&mut self, total: u64, machine: MachineKernel) -> Split {
        let change = |now: u64, then: u64| i128::from(now) - i128::from(then);
        let own = change(total, self.booked.total);
        let machine_cache = change(machine.cache, self.machine.cache);
        let machine_held = change(machine.held, self.machine.held);
        let within_own = |cache: i128| cache.clamp(own.min(0), own.max(0));
        let mismatch = (machine_cache - own).abs();
        let cache = if mismatch < (machine_held - own).abs().min(own.abs() / 2) {
            within_own(machine_cache)
        } else {
            // Each of the machine's figures gives an estimate. Cache is what both allow.
            let by_held = own - machine_held;
            let agreed = 0.clamp(machine_cache.min(by_held), machine_cache.max(by_held));
            if self.is_all_pods { agreed } else { within_own(agreed) }
        };
        // Cache that pushes out other cache moves neither of the machine's figures, and is caught here.
        let rise = machine_held + self.carried;
        let is_certain = machine.scanned.is_some() && machine.scanned == self.machine.scanned;
        let gain = if is_certain { own - cache } else { (own - cache).min(rise.max(0)) };
        let held = (i128::from(self.booked.held) + gain).clamp(0, total.into());
        let held = u64::try_from(held).unwrap_or(total);
        let gained = if is_certain { held.saturating_sub(self.booked.held) } else { 0 };
        let certain = self.certain.saturating_add(gained).min(held);
        let is_idle_pod = own == 0 && !self.is_all_pods;
        if is_idle_pod
            || own.abs().max(cache.abs()) >= STEP.into()
            || machine_cache.abs().max(machine_held.abs()) >= DRIFT.into()
        {
            // Noise must neither wear down a slow leak nor add up to one. So a rise is carried as far
            // as growth was refused, and a fall as far as growth was booked.
            self.refused = (self.refused + own - cache - gain).min(NOISE.into());
            let grown = held.saturating_sub(self.first_held).min(NOISE);
            self.carried = (rise - gain).clamp(-i128::from(grown), self.refused.max(0));
            (self.booked, self.machine, self.certain) = (Split { total, held }, machine, certain);
        }
        // What was booked during another party's leak goes when that leak does.
        let most = self.first_held.saturating_add(machine.held_growth.max(certain));
        Split { total, held: held.min(most).max(total.saturating_sub(machine.cache)) }
    }
}
