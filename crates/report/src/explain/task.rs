//! The life of one task.

use loadloom_core::{Amounts, NODES_UNAVAILABLE, OWN_RESERVATION, Resource, START_DELAY, Segment, TaskId};
use loadloom_study::explain::{Cause, Explanation, Obstacle, Wait};
use loadloom_study::series::{last_segment, segments_of};
use loadloom_study::{Run, SCHEMA};
use serde_json::{Value, json};

use super::NAMED;
use crate::resources::{self, amounts, listed};
use crate::units::{Dates, count, counted, duration, moment, percent};

/// When a task was ready, what it waited for, and where it ran.
pub struct TaskStory<'a> {
    run: &'a Run,
    task: TaskId,
    explanation: &'a Explanation,
    segment: Option<Segment<'a>>,
    date: Dates<'a>,
}

/// What one of Slurm's reasons means.
fn pending(reason: &str) -> &'static str {
    match reason {
        "Priority" => "a job of higher priority was waiting for its nodes",
        "Resources" => "it was first in line, and the nodes that it may have were busy",
        "None" => "it was waiting for the scheduler's next pass",
        "BeginTime" => "it had been requeued, and was not yet allowed to start again",
        OWN_RESERVATION => "its reservation had not begun, or had too few nodes up",
        NODES_UNAVAILABLE => "nodes that it needs were down, or reserved before its time limit would be over",
        START_DELAY => "it was waiting out the delay that the log shows for every job",
        _ => "it would have passed a limit on what its user, account or QOS may run at once",
    }
}

impl<'a> TaskStory<'a> {
    /// Puts the explanation of `task` in `run` into words.
    pub fn of(run: &'a Run, task: TaskId, explanation: &'a Explanation, date: Dates<'a>) -> Self {
        Self { run, task, explanation, date, segment: last_segment(&run.outcome, task) }
    }

    fn name(&self, task: TaskId) -> &'a str {
        self.run.outcome.workload().name(task)
    }

    /// A time of a segment on the workload's clock.
    fn absolute(&self, time: f64) -> f64 {
        let timeline = self.run.outcome.timeline();
        timeline.absolute(timeline.start() + time)
    }

    fn submit(&self) -> f64 {
        self.run.outcome.timeline().absolute(self.run.outcome.submit(self.task))
    }

    fn first(&self) -> Option<Segment<'a>> {
        segments_of(&self.run.outcome, self.task).next()
    }

    fn preemptions(&self) -> usize {
        self.run.outcome.segments(self.task).filter(Segment::is_preempted).count()
    }

    fn waited(&self) -> Option<f64> {
        Some(self.run.outcome.wait(self.task, &self.run.outcome.last_segment(self.task)?))
    }

    /// The parent that ended last, if the task had to wait for it, and how long it did.
    fn last_parent(&self) -> Option<(TaskId, f64)> {
        let outcome = &self.run.outcome;
        let parents = outcome.workload().parents(self.task).iter().filter_map(|edge| last_segment(outcome, edge.task));
        let last = parents.reduce(|last, parent| if parent.finish > last.finish { parent } else { last })?;
        let seconds = outcome.last_segment(self.task)?.ready - outcome.submit(self.task);
        (seconds > 0.0).then_some((last.task, seconds))
    }

    /// How much longer it ran than it would have alone.
    fn slowed(&self, segment: &Segment<'_>) -> f64 {
        let extra = segment.finish - segment.start - self.run.outcome.useful(segment);
        if segment.is_finished() && extra > 1e-9 * segment.finish { extra } else { 0.0 }
    }

    fn machines(&self) -> Vec<&'a str> {
        let machines = self.segment.iter().flat_map(|segment| segment.placement.machines());
        machines.map(|machine| self.run.outcome.cluster().name(machine)).collect()
    }

    /// The explanation as lines of text.
    pub fn lines(&self) -> Vec<String> {
        let (outcome, name) = (&self.run.outcome, self.name(self.task));
        let (workload, submit) = (outcome.workload(), moment(self.date, self.submit()));
        let request = amounts(&self.run.outcome, &workload.shape(self.task).request);
        let mut lines = vec![format!("Task `{name}` asks for {request}, and was submitted at {submit}.")];
        if let Some(segment) = &self.first() {
            lines.push(self.readiness(segment));
            let attempts = outcome.segments(self.task).count();
            lines.push(match self.waited().unwrap_or(0.0) {
                0.0 => "It did not wait for a machine.".to_owned(),
                wait if self.preemptions() > 0 => {
                    format!("Before and between its {} runs, it waited {}:", count(attempts), duration(wait))
                }
                wait if attempts > 1 => format!("Over its {} attempts, it waited {}:", count(attempts), duration(wait)),
                wait => format!("It then waited {}:", duration(wait)),
            });
        }
        lines.extend(self.explanation.waits.iter().flat_map(|wait| self.wait(wait)));
        let Explanation { earlier_started, overtaken_by, .. } = *self.explanation;
        if earlier_started + overtaken_by > 0 {
            let all = counted(earlier_started + overtaken_by, "other task");
            let later = if overtaken_by == 0 { "none".to_owned() } else { count(overtaken_by) };
            lines.push(format!("Meanwhile {all} started, of which {later} had become ready after it."));
        }
        let earlier = outcome.segments(self.task).count().saturating_sub(1);
        lines.extend(self.segment.iter().filter(|_| earlier > 0).map(|last| {
            let (preemptions, ready) = (self.preemptions().min(earlier), moment(self.date, self.absolute(last.ready)));
            let failures =
                (earlier > preemptions).then(|| counted(earlier - preemptions, "attempt") + " that did not finish");
            let setbacks = (preemptions > 0).then(|| counted(preemptions, "preemption")).into_iter().chain(failures);
            format!("After {}, it was ready again at {ready}.", listed(setbacks))
        }));
        lines.extend(self.segment.iter().map(|segment| self.running(segment)));
        lines.extend(
            outcome
                .reason(self.task)
                .map(|reason| format!("It ended as {}: {}.", reason.state().as_str(), reason.describe(workload))),
        );
        lines
    }

    /// For a job that is still pending, in a run of its likely future.
    pub fn pending_lines(&self) -> Vec<String> {
        let opening = self
            .waited()
            .map(|wait| format!("If all jobs run as long as is usual for them, it waits {} more:", duration(wait)));
        opening.into_iter().chain(self.explanation.waits.iter().flat_map(|wait| self.wait(wait))).collect()
    }

    fn readiness(&self, segment: &Segment<'_>) -> String {
        let Some((parent, seconds)) = self.last_parent() else { return "It was ready at once.".to_owned() };
        let which = match self.run.outcome.workload().parents(self.task).len() {
            1 => "its parent".to_owned(),
            parents => format!("the last of its {} parents", count(parents)),
        };
        let (ready, parent) = (moment(self.date, self.absolute(segment.ready)), self.name(parent));
        format!("It was ready {} later, at {ready}, when `{parent}`, {which}, ended.", duration(seconds))
    }

    fn running(&self, segment: &Segment<'_>) -> String {
        let mut machines: Vec<String> = self.machines().into_iter().map(|name| format!("`{name}`")).collect();
        let others = machines.split_off(NAMED.min(machines.len())).len();
        machines.extend((others > 0).then(|| counted(others, "more machine")));
        let [start, end] = [segment.start, segment.finish].map(|time| moment(self.date, self.absolute(time)));
        let ran = format!(
            "It ran on {} for {}, from {start} to {end}.",
            listed(machines),
            duration(segment.finish - segment.start)
        );
        match self.slowed(segment) {
            0.0 => ran,
            extra => {
                format!("{ran} That is {} longer than it takes with all that it needs to itself.", duration(extra))
            }
        }
    }

    fn wait(&self, wait: &Wait) -> Vec<String> {
        let names =
            |short: &[Resource]| listed(short.iter().map(|&resource| resources::name(&self.run.outcome, resource)));
        let cause = match &wait.cause {
            Cause::NoRoom(short) if short.is_empty() => {
                "all that it needs was free, but not on the same machines".to_owned()
            }
            Cause::NoRoom(short) => format!("the machines that can run it were short of {}", names(short)),
            Cause::Queued { machine, short, room_elsewhere } => format!(
                "the policy had sent it to `{}`, which was short of {}{}",
                self.run.outcome.cluster().name(*machine),
                names(short),
                if *room_elsewhere { ", while another machine had room" } else { ", and no other machine had room" },
            ),
            Cause::Behind => "there was room, but it may not pass a task ahead of it that did not fit".to_owned(),
            Cause::Reservation => {
                "there was room, but by the estimates it would have delayed a task with a reservation".to_owned()
            }
            Cause::Data => "its parents' data was on its way to its machine".to_owned(),
            Cause::NoHost => "no host had room for its VM".to_owned(),
            Cause::Renting => "there was no room, and machines that had been rented were booting".to_owned(),
            Cause::Unrented => "there was no room, and no further machine had been rented".to_owned(),
            Cause::Boot => "its machine was booting".to_owned(),
            Cause::Resuming => "it was resuming from its checkpoint".to_owned(),
            Cause::Suspended => "it was suspended, and other tasks had its cores".to_owned(),
            Cause::Down => "the machines that can run it were down".to_owned(),
            Cause::Pending => pending(wait.reason.unwrap_or_default()).to_owned(),
            Cause::PodRules(why) => format!("there was room, but {why}"),
            Cause::Rule(rule) => format!("there was room, but {rule}"),
            Cause::Held => "there was room, but the policy did not start it".to_owned(),
        };
        let cause = cause + &wait.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
        let total: f64 = self.explanation.waits.iter().map(|wait| wait.seconds).sum();
        let mut lines = vec![format!("  {} ({}): {cause}", duration(wait.seconds), percent(wait.seconds / total))];
        lines.extend(wait.obstacles.iter().take(NAMED).map(|Obstacle { task, seconds, held }| {
            let did = if *held == Amounts::ZERO {
                "was first in line".to_owned()
            } else {
                format!("held {}", amounts(&self.run.outcome, held))
            };
            format!("    `{}` {did} for {} of that", self.name(*task), duration(*seconds))
        }));
        let others = wait.obstacles.len().saturating_sub(NAMED);
        lines.extend((others > 0).then(|| format!("    and {}", counted(others, "more task"))));
        lines
    }

    fn wait_json(&self, wait: &Wait) -> Value {
        let (cause, short, machine, room) = match &wait.cause {
            Cause::NoRoom(short) => ("no_room", &short[..], None, false),
            Cause::Queued { machine, short, room_elsewhere } => ("queued", &short[..], Some(*machine), *room_elsewhere),
            Cause::Behind => ("behind", &[][..], None, true),
            Cause::Reservation => ("reservation", &[][..], None, true),
            Cause::Data => ("data", &[][..], None, true),
            Cause::NoHost => ("no_host", &[][..], None, false),
            Cause::Renting => ("renting", &[][..], None, false),
            Cause::Unrented => ("unrented", &[][..], None, false),
            Cause::Boot => ("boot", &[][..], None, true),
            Cause::Resuming => ("resuming", &[][..], None, true),
            Cause::Suspended => ("suspended", &[][..], None, false),
            Cause::Down => ("down", &[][..], None, false),
            Cause::Pending => ("pending", &[][..], None, false),
            Cause::PodRules(_) => ("pod_rules", &[][..], None, true),
            Cause::Rule(_) => ("rule", &[][..], None, true),
            Cause::Held => ("held", &[][..], None, true),
        };
        let obstacle = |Obstacle { task, seconds, held }: &Obstacle| {
            let taken = held.resources();
            let held: Value =
                taken.map(|resource| (resources::key(&self.run.outcome, resource), held.get(resource))).collect();
            json!({ "id": self.name(*task), "seconds": seconds, "held": held })
        };
        json!({
            "cause": cause, "reason": wait.reason, "seconds": wait.seconds, "cluster_had_room": room,
            "short": short.iter().map(|&resource| resources::key(&self.run.outcome, resource)).collect::<Vec<_>>(),
            "machine": machine.map(|machine| self.run.outcome.cluster().name(machine)),
            "tasks": wait.obstacles.iter().take(NAMED).map(obstacle).collect::<Vec<_>>(),
            "task_count": wait.obstacles.len(),
        })
    }

    /// The object that `explain --task ID --json` prints.
    pub fn json(&self) -> Value {
        let (Run { outcome, metrics, .. }, segment) = (self.run, self.segment.as_ref());
        json!({
            "schema": SCHEMA, "policy": metrics.policy, "seed": metrics.seed, "id": self.name(self.task),
            "state": outcome.state(self.task).as_str(),
            "reason": outcome.reason(self.task).map(|reason| reason.describe(outcome.workload())),
            "submit": self.submit(),
            "last_parent": self.last_parent().map(|(parent, _)| self.name(parent)),
            "ready": self.first().map(|segment| self.absolute(segment.ready)),
            "start": segment.map(|segment| self.absolute(segment.start)),
            "finish": segment.map(|segment| self.absolute(segment.finish)),
            "machines": self.machines(),
            "wait": self.waited(),
            "waits": self.explanation.waits.iter().map(|wait| self.wait_json(wait)).collect::<Vec<_>>(),
            "preemptions": self.preemptions(),
            "overtaken_by": self.explanation.overtaken_by,
            "slowed_by": segment.map(|segment| self.slowed(segment)),
        })
    }
}
