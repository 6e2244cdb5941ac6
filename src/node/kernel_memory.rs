//! Tells a cgroup's directory and inode caches from the kernel memory that it holds, on cgroup v1.
//!
//! v1 gives only their sum. The machine reports the two kinds apart, so each change in the sum is
//! put down to the kind that changed with it. A cache that the host had before is then no cover.

/// A change of this size stands out from the machine's noise, and is booked for good.
const STEP: u64 = 16 << 20;
/// Once the machine has moved this far, it says nothing more about a smaller change.
const DRIFT: u64 = 128 << 20;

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
pub struct Ledger {
    booked: Split,
    machine: MachineKernel,
    first_held: u64,
    /// Whether cache can give way to held memory while the sum stays. That is so at the kubepods
    /// limit, but in a pod it would be a neighbour's doing.
    is_all_pods: bool,
}

impl Ledger {
    pub fn for_all_pods(total: u64, machine: MachineKernel) -> Self {
        let held = machine.first_guess(total);
        Self { booked: Split { total, held }, machine, first_held: held, is_all_pods: true }
    }

    pub fn for_pod(total: u64, machine: MachineKernel, all_pods: Split) -> Self {
        let held = all_pods.held_of(total);
        Self { booked: Split { total, held }, machine, first_held: held, is_all_pods: false }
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
        let held = (i128::from(self.booked.held) + own - cache).clamp(0, total.into());
        let held = u64::try_from(held).unwrap_or(total);
        if own.abs().max(cache.abs()) >= STEP.into()
            || machine_cache.abs().max(machine_held.abs()) >= DRIFT.into()
        {
            (self.booked, self.machine) = (Split { total, held }, machine);
        }
        // Cache that pushes out other cache moves neither figure, and is caught only here.
        let most = self.first_held.saturating_add(machine.held_growth);
        Split { total, held: held.min(most).max(total.saturating_sub(machine.cache)) }
    }
}
