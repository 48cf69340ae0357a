//! Earliest finish, also known as minimum completion time (MCT).

use loadloom_core::{Event, MachineId, TaskId, View};

use crate::Entry;
use crate::parts::dispatch::{Chooser, InOrder, WithSpanning, no_machine};
use crate::parts::forecast::Forecast;

pub(crate) const ENTRY: Entry = Entry {
    relevant_on: crate::registry::offers_choice,
    ..Entry::new("earliest-finish", "Each task to the machine where it is expected to end first", |spec, _| {
        WithSpanning::boxed(spec, InOrder::new(EarliestFinish { forecast: None }))
    })
};

struct EarliestFinish {
    forecast: Option<Forecast>,
}

impl Chooser for EarliestFinish {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        self.forecast.get_or_insert_with(|| Forecast::new(view)).observe(event, view);
    }

    fn choose(&mut self, task: TaskId, view: &View<'_>) -> Result<MachineId, String> {
        let forecast = self.forecast.get_or_insert_with(|| Forecast::new(view));
        let (_, machine) = forecast.earliest(task, view).ok_or_else(no_machine)?;
        forecast.commit(task, machine, view);
        Ok(machine)
    }
}
