//! When a policy that runs in real time is asked, and when it is given up on.

use std::collections::BTreeSet;

use loadloom_core::{Decision, Event, Ledger, Policy};

/// How many decisions in a row may place nothing, beyond the allowance.
const IDLE_DECISIONS: usize = 1_000_000;

/// Keeps a policy's alarms, and asks it only when it has had news.
#[derive(Debug, Default)]
pub struct Prompter {
    /// The bits of the times at which the policy wants to be woken.
    alarms: BTreeSet<u64>,
    /// Whether the policy has had events since it last had nothing to say.
    news: bool,
    fruitless: usize,
}

impl Prompter {
    /// The first time at which the policy wants to be woken.
    pub(crate) fn next_alarm(&self) -> Option<f64> {
        self.alarms.first().map(|&bits| f64::from_bits(bits))
    }

    /// Whether an alarm has come by `now`. It is then taken as rung.
    pub fn is_due(&mut self, now: f64) -> bool {
        let is_due = self.next_alarm().is_some_and(|time| time <= now);
        if is_due {
            self.alarms.retain(|&bits| f64::from_bits(bits) > now);
        }
        is_due
    }

    /// Passes an event to the policy.
    pub fn observe(&mut self, policy: &mut dyn Policy, event: Event, ledger: &Ledger<'_>) {
        policy.observe(event, &ledger.view());
        self.news = true;
    }

    /// The policy's next decision. The error says what the policy did, once its decisions that place nothing are a
    /// million more than `allowance`.
    pub fn decide(
        &mut self,
        policy: &mut dyn Policy,
        ledger: &Ledger<'_>,
        allowance: usize,
    ) -> Result<Option<Decision>, &'static str> {
        let decision = if self.news { policy.decide(&ledger.view()) } else { None };
        self.news = decision.is_some();
        self.fruitless = match decision {
            None | Some(Decision::Start(..) | Decision::Enqueue(..) | Decision::Reject(..)) => 0,
            Some(_) => self.fruitless + 1,
        };
        if self.fruitless > IDLE_DECISIONS + allowance {
            return Err("goes round in circles: it keeps deciding without placing a task");
        }
        self.alarms.extend(if let Some(Decision::WakeAt(time)) = decision { Some(time.to_bits()) } else { None });
        Ok(decision)
    }
}
