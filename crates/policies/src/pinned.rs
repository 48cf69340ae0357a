//! Each task goes where its `machine` column says, to replay a given assignment.

use loadloom_core::{Amounts, Cluster, Internals, MachineId, Policy, TaskId, View, Workload, did_you_mean};

use crate::parts::dispatch::{Chooser, InOrder};
use crate::spec::Named;
use crate::{Entry, PolicySpec, Unsuited};

pub(crate) const ENTRY: Entry = Entry {
    relevant: |workload| workload.pins().count() > 0,
    check,
    chooses_machines: false,
    ..Entry::new("pinned", "Each task to the machine that its `machine` column names", |_, _| {
        Box::new(Named { name: ENTRY.name.to_owned(), policy: InOrder::new(AsRecorded) })
    })
};

fn check(_: &PolicySpec, workload: &Workload, cluster: &Cluster) -> Result<(), Unsuited> {
    let pins = workload.pins();
    if let task @ Some(_) = workload.ids().find(|&task| pins.symbol(task).is_none() && workload.pod(task).is_none()) {
        let cause = "policy `pinned` needs a `machine` for every task, and this one has none".to_owned();
        return Err(Unsuited { task, cause, cure: "fill the `machine` column, or choose another policy".to_owned() });
    }
    let Some(name) = pins.symbols().iter().find(|name| cluster.find(name).is_none()) else { return Ok(()) };
    Err(Unsuited {
        task: workload.ids().find(|&task| pins.get(task) == Some(name)),
        cause: format!("the task is pinned to `{name}`, which is not in the cluster"),
        cure: did_you_mean(name, cluster.ids().take(10_000).map(|machine| cluster.name(machine))),
    })
}

/// The policy `pinned`, with `pin` in place of the column.
pub fn pinned_to(pin: impl Fn(TaskId, &View<'_>) -> Option<MachineId>) -> impl Policy {
    Named { name: ENTRY.name.to_owned(), policy: InOrder::new(Pinned(pin)) }
}

/// Goes by the column. A pod that was pending has nothing there, and goes to the first node that takes it.
struct AsRecorded;

impl Chooser for AsRecorded {
    #[inline]
    fn choose(&mut self, task: TaskId, view: &View<'_>) -> Result<MachineId, String> {
        match view.task(task).pinned() {
            None if Internals::of(view).has_pods() => Ok(MachineId::from_index(0)),
            pin => Pinned(|_, _: &View<'_>| pin).choose(task, view),
        }
    }

    fn keeps_pins(&self) -> bool {
        true
    }
}

struct Pinned<F>(F);

impl<F: Fn(TaskId, &View<'_>) -> Option<MachineId>> Chooser for Pinned<F> {
    #[inline]
    fn choose(&mut self, task: TaskId, view: &View<'_>) -> Result<MachineId, String> {
        let internals = Internals::of(view);
        let machine = (self.0)(task, view).ok_or_else(|| "it is pinned to no machine of the cluster".to_owned())?;
        let waits = || {
            !view.machine(machine).is_up()
                && view.machine(machine).allows(task)
                && internals.demand(task).may_be_whole()
                && internals.capacity_when_up(machine).covers(&internals.demand(task).total)
        };
        if view.machine(machine).can_hold(task) || waits() { Ok(machine) } else { Err(misfit(task, machine, view)) }
    }
}

#[cold]
fn misfit(task: TaskId, machine: MachineId, view: &View<'_>) -> String {
    let (internals, name) = (Internals::of(view), view.machine(machine).name());
    let (demand, has) = (internals.demand(task), internals.capacity_when_up(machine));
    if has == Amounts::ZERO {
        return format!("`{name}`, to which it is pinned, has gone");
    }
    if !view.machine(machine).allows(task) {
        return format!("its partition, selectors or tolerations rule out `{name}`, to which it is pinned");
    }
    match has.shortage(&demand.total).filter(|_| demand.may_be_whole()) {
        Some(resource) => {
            let asked = internals.resource_names().describe(resource, demand.total.get(resource));
            format!("it needs {asked} and `{name}`, to which it is pinned, has {}", has.get(resource))
        }
        None => format!("it must span several machines, but is pinned to `{name}`"),
    }
}
