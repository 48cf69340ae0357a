//! Plays several policies ahead from the present state, and follows the one that did best.
//!
//! This is portfolio scheduling, as in Deng et al. (2013). Each look is a fork, so it goes by the estimates and foresees no
//! arrival. Looks are paid for from a budget that grows with each ready task, so the cost of a run is bounded.

use loadloom_core::{Decision, Event, Findings, Hold, Internals, Outcome, Policy, Prefer, TaskId, View};
use loadloom_sim::Fork;

use crate::{Entry, Kind, POLICIES, Param, PolicySpec};

const CANDIDATES: Param = Param {
    name: "policies",
    kind: Kind::Checked {
        what: "policies joined by +, each with its parameters after a /",
        check: |text| candidates(text).map(drop),
    },
    default: "easy+easy/order=shortest+easy/order=longest+first-fit/order=shortest",
    help: "The policies to choose from. The first is followed until another does better",
};

const OBJECTIVE: Param = Param {
    name: "objective",
    kind: Kind::Choice(&["slowdown", "response", "makespan", "misses"]),
    default: "slowdown",
    help: "What the policies are judged by",
};

const STEPS: Param = Param {
    name: "steps",
    kind: Kind::Integer { least: 0, most: 1_000_000 },
    default: "20",
    help: "The budget for each ready task and each transfer to it. A look takes a step for each policy and each live task, transfer or machine",
};

/// The budget that there is at first, and the most that can be saved up beyond one look, in ready tasks.
const SAVINGS: f64 = 1000.0;

/// As in the metric.
const SLOWDOWN_FLOOR: f64 = 10.0;

/// `compare` leaves it out of larger workloads.
const COMPARED_TASKS: usize = 30_000;

pub(crate) const ENTRY: Entry = Entry {
    params: &[CANDIDATES, OBJECTIVE, STEPS],
    relevant_on: crate::registry::is_fixed,
    relevant: |workload| workload.count() <= COMPARED_TASKS,
    is_slow: true,
    ..Entry::new("lookahead", "Plays several policies ahead by the estimates, and follows the best", |spec, seed| {
        let candidates = candidates(spec.word(&CANDIDATES)).unwrap_or_else(|_| unreachable!("the spec is checked"));
        let (followed, steps) = ((0, candidates[0].build(seed)), spec.number(&STEPS));
        let objective = spec.word(&OBJECTIVE).to_owned();
        spec.boxed(Lookahead {
            candidates,
            followed,
            objective,
            seed,
            steps,
            budget: SAVINGS * steps,
            has_news: false,
            transfers: 0,
            looks: 0,
            switches: 0,
        })
    })
};

fn candidates(text: &str) -> Result<Vec<PolicySpec>, String> {
    let one = |text: &str| {
        let spec =
            text.replacen('/', ":", 1).replace('/', ",").parse::<PolicySpec>().map_err(|error| error.to_string())?;
        let able =
            || Vec::from_iter(POLICIES.iter().filter(|entry| entry.takes_over).map(|entry| entry.name)).join(", ");
        let unable =
            || format!("`{}` cannot take over in the middle of a run; choose from {}", spec.entry().name, able());
        if spec.entry().takes_over && !text.contains("cap=") { Ok(spec.clone()) } else { Err(unable()) }
    };
    text.split('+').map(one).collect()
}

/// How many parents send their data to the task over a network.
fn transfers_to(task: TaskId, view: &View<'_>) -> usize {
    let internals = Internals::of(view);
    if internals.moves_data() { internals.parents(task).len() } else { 0 }
}

struct Lookahead {
    candidates: Vec<PolicySpec>,
    /// Its position among those, and the policy itself.
    followed: (usize, Box<dyn Policy>),
    objective: String,
    seed: u64,
    steps: f64,
    budget: f64,
    /// Whether a task has become ready or ended since the last look.
    has_news: bool,
    /// To the tasks that have been submitted and are not over.
    transfers: usize,
    looks: u64,
    switches: u64,
}

impl Lookahead {
    /// Less is better. Ties go by the sum of the ends.
    fn score(&self, outcome: &Outcome, fork: &Fork, view: &View<'_>) -> (f64, f64) {
        let (mut score, mut ends) = (0.0, 0.0);
        for last in outcome.workload().ids().filter_map(|task| outcome.last_segment(task)) {
            let (task, end) = (view.task(fork.originals()[last.task.index()]), fork.origin() + last.finish);
            ends += last.finish;
            match self.objective.as_str() {
                "slowdown" => score += last.finish / task.estimate_across(last.placement).max(SLOWDOWN_FLOOR),
                "makespan" => score = last.finish.max(score),
                "misses" => score += f64::from(task.deadline().is_some_and(|due| end > due)),
                _ => {}
            }
        }
        (score, ends)
    }

    /// Looks ahead if the budget allows it, and there is a choice.
    fn look(&mut self, view: &View<'_>) {
        let internals = Internals::of(view);
        let cost = ((internals.live_count() + self.transfers + view.machines().len()) * self.candidates.len()) as f64;
        self.budget = self.budget.min(cost + SAVINGS * self.steps);
        if self.budget < cost || internals.rooms(Prefer::Fastest).total().0[0] == 0 {
            return;
        }
        let ready: Vec<TaskId> = view.tasks().map(|task| task.id()).filter(|&task| internals.is_ready(task)).collect();
        // A policy that takes over would not know what to do with a suspended task.
        let is_open = ready.len() > 1 && ready.iter().all(|&task| view.task(task).suspended_on().is_none());
        if !is_open || ready.iter().all(|&task| view.place(task, Prefer::Fastest).is_none()) {
            self.budget -= internals.live_count() as f64 / 100.0;
            return;
        }
        (self.budget, self.looks) = (self.budget - cost, self.looks + 1);
        let Ok(fork) = Fork::of(view) else { return };
        let play = |at: usize| {
            let outcome = fork.run(self.candidates[at].build(self.seed).as_mut(), self.seed).ok()?;
            Some((self.score(&outcome, &fork, view), at))
        };
        // The one that is followed wins a tie.
        let others = (0..self.candidates.len()).filter(|&at| at != self.followed.0);
        let plays = [self.followed.0].into_iter().chain(others).filter_map(play);
        if let Some((_, best)) = plays.reduce(|best, next| if next.0 < best.0 { next } else { best })
            && best != self.followed.0
        {
            (self.followed, self.switches) = ((best, self.candidates[best].build(self.seed)), self.switches + 1);
            let running =
                view.tasks().filter(|task| task.expected_end().is_some()).map(|task| Event::Started(task.id()));
            running.chain(ready.into_iter().map(Event::Ready)).for_each(|event| self.followed.1.observe(event, view));
        }
    }
}

impl Policy for Lookahead {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            Event::Submitted(task) => self.transfers += transfers_to(task, view),
            Event::Ended(task) | Event::Dropped(task) if view.task(task).state().is_some() => {
                self.transfers = self.transfers.saturating_sub(transfers_to(task, view));
            }
            _ => {}
        }
        match event {
            // What a preemption brings about is the followed policy's to finish.
            Event::Ready(task) | Event::Ended(task)
                if view.task(task).preemptions() > 0 && view.task(task).state().is_none() => {}
            Event::Ready(task) => {
                self.budget += self.steps * (1 + transfers_to(task, view)) as f64;
                self.has_news = true;
            }
            Event::Ended(_) => self.has_news = true,
            _ => {}
        }
        self.followed.1.observe(event, view);
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        if std::mem::take(&mut self.has_news) {
            self.look(view);
        }
        self.followed.1.decide(view)
    }

    fn findings(&self) -> Findings {
        let numbers =
            [("looks", self.looks), ("switches", self.switches)].map(|(key, count)| (key.to_owned(), count as f64));
        Findings { numbers: numbers.into(), ..Findings::default() }
    }

    fn hold(&self, task: TaskId, view: &View<'_>) -> Option<Hold> {
        self.followed.1.hold(task, view)
    }
}
