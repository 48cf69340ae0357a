//! Drives a policy in real time: passes it the ledger's events, keeps its alarms, and gives up on one that spins.

use std::collections::BTreeSet;

use loadloom_core::{Decision, Effect, Input, Ledger, Policy, Time};

/// How many decisions in a row may place nothing, beyond one per task and machine.
const IDLE_DECISIONS: usize = 1_000_000;

/// What the live controller and the Kubernetes scheduler share of their dealings with a policy.
#[derive(Debug, Default)]
pub struct PolicyDriver {
    /// When the policy wants to be woken.
    alarms: BTreeSet<Time>,
    /// Whether the policy has had events since it last had nothing to say.
    news: bool,
    decisions_without_placement: usize,
}

impl PolicyDriver {
    /// The first time at which the policy wants to be woken.
    pub(crate) fn next_alarm(&self) -> Option<f64> {
        self.alarms.first().map(|time| time.seconds())
    }

    /// Wakes the policy if it has asked for that by `now`.
    pub fn wake_if_due(&mut self, ledger: &mut Ledger, now: f64) {
        if self.next_alarm().is_some_and(|time| time <= now) {
            self.alarms.retain(|time| time.seconds() > now);
            ledger.handle(now, Input::Wake);
        }
    }

    /// Passes the ledger's events to the policy, and returns the effects that run or preempt tasks. Real machines are never
    /// turned off and real tasks fetch their own data, so no other effect is left to carry out.
    pub fn tell(&mut self, policy: &mut dyn Policy, ledger: &mut Ledger) -> Vec<Effect> {
        while let Some(event) = ledger.poll_event() {
            policy.observe(event, &ledger.view());
            self.news = true;
        }
        let mut effects = Vec::new();
        while let Some(effect) = ledger.poll_effect() {
            match effect {
                Effect::Run(_) | Effect::Preempt(_) => effects.push(effect),
                Effect::Wake(time) => _ = self.alarms.insert(Time::new(time)),
                _ => {}
            }
        }
        effects
    }

    /// The policy's next decision. It is asked only if it has had news. The error says what the policy did.
    pub fn decide(&mut self, policy: &mut dyn Policy, ledger: &Ledger) -> Result<Option<Decision>, &'static str> {
        let decision = if self.news { policy.decide(&ledger.view()) } else { None };
        self.news = decision.is_some();
        self.decisions_without_placement = match decision {
            Some(ref decision) if !decision.places() => self.decisions_without_placement + 1,
            _ => 0,
        };
        if self.decisions_without_placement > IDLE_DECISIONS + ledger.size() + ledger.cluster().count() {
            return Err("goes round in circles: it keeps deciding without placing a task");
        }
        Ok(decision)
    }
}
