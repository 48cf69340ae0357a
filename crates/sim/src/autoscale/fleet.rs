//! Which rented machines boot, work and idle.

use std::collections::BTreeSet;

use loadloom_core::{Cluster, Event, Internals, MachineId, PowerState, Preemption, View};

#[derive(Clone)]
pub(super) struct Fleet {
    pub(super) booting: BTreeSet<MachineId>,
    pub(super) up: BTreeSet<MachineId>,
    /// By machine: since when it has been up and without a task. The same machines as a list, and each one's place there.
    idle_since: Vec<Option<f64>>,
    idle: Vec<MachineId>,
    places: Vec<u32>,
    /// Those whose tasks have changed at this instant.
    touched: Vec<MachineId>,
    has_changed: bool,
}

impl Fleet {
    pub(super) fn new(cluster: &Cluster) -> Self {
        let (booting, up, idle, touched) = Default::default();
        let (idle_since, places) = (vec![None; cluster.count()], vec![0; cluster.count()]);
        Self { booting, up, idle_since, idle, places, touched, has_changed: false }
    }

    #[inline]
    pub(super) fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            Event::Started(task) | Event::Ended(task) => {
                for machine in view.task(task).placement().iter().flat_map(|placement| placement.machines()) {
                    self.set_idle(machine, None);
                    self.touch(machine);
                }
            }
            Event::Rented(id) | Event::Released(id) | Event::MachineUp(id) | Event::MachineDown(id) => {
                let machine = view.machine(id);
                let is_booting = !machine.is_up() && machine.power() == PowerState::Booting;
                for (set, belongs) in [(&mut self.booting, is_booting), (&mut self.up, machine.is_up())] {
                    if belongs && machine.is_for_rent() {
                        set.insert(id)
                    } else {
                        set.remove(&id)
                    };
                }
                self.touch(id);
            }
            Event::Dropped(_) | Event::Held(_) => self.has_changed = true,
            _ => {}
        }
    }

    #[inline]
    pub(super) fn touch(&mut self, machine: MachineId) {
        self.touched.push(machine);
    }

    #[inline]
    fn set_idle(&mut self, machine: MachineId, now: Option<f64>) {
        let since = &mut self.idle_since[machine.index()];
        if since.is_none() && now.is_some() {
            (*since, self.places[machine.index()]) = (now, self.idle.len() as u32);
            self.idle.push(machine);
        } else if since.is_some() && now.is_none() {
            *since = None;
            let place = self.places[machine.index()];
            self.idle.swap_remove(place as usize);
            self.idle.get(place as usize).into_iter().for_each(|moved| self.places[moved.index()] = place);
        }
    }

    /// Takes in what this instant has left. Returns whether any machine or its tasks have changed.
    #[inline]
    pub(super) fn settle(&mut self, view: &View<'_>) -> bool {
        let has_changed = std::mem::take(&mut self.has_changed) || !self.touched.is_empty();
        while let Some(id) = self.touched.pop() {
            let machine = view.machine(id);
            let is_idle = Internals::of(view).is_idle(id) && machine.is_up() && machine.is_for_rent();
            self.set_idle(id, is_idle.then_some(view.now()));
        }
        has_changed
    }

    /// Whether some machine is idle, or could be emptied.
    pub(super) fn has_any_to_give_up(&self, view: &View<'_>) -> bool {
        !self.idle.is_empty() || view.preemption() == Preemption::Checkpoint && !self.up.is_empty()
    }

    pub(super) fn is_idle(&self, machine: MachineId) -> bool {
        self.idle_since[machine.index()].is_some()
    }

    /// The idle machines, each with the time since when it is.
    pub(super) fn idle(&self) -> impl Iterator<Item = (MachineId, f64)> {
        self.idle.iter().filter_map(|&machine| Some((machine, self.idle_since[machine.index()]?)))
    }
}
