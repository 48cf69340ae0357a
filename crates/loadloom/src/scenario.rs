//! From a [`Simulation`] to the scenario that the engine runs. The command line and the Python package take these steps
//! one by one; they are no part of the library's API.

use std::collections::HashSet;
use std::sync::Arc;

use loadloom_core::{MachineChange, Resource, RunTimes, Sharing};
use loadloom_formats::{Problem, Source, read_machine_changes, read_series, read_use};
use loadloom_policies::PolicySpec;
use loadloom_report::units::{amount, count, counted, duration};
use loadloom_report::{escape_controls, file_name};
use loadloom_sim::options::{Kind, Value};
use loadloom_study::{Lacks, Metric, Scenario, aimed, applicable, options, with_baseline};

use crate::{Cluster, Error, Simulation, Workload};

#[doc(hidden)]
impl Simulation {
    /// Reads the options' files now instead of for each run, and returns the warnings. The cluster must be final.
    pub fn read_files(&mut self) -> Result<Vec<String>, Error> {
        let mut warnings = Vec::new();
        for (key, path) in std::mem::take(&mut self.files) {
            let (option, source) = (options::named(key).map_err(Error::problem)?, Source::from_argument(&path));
            let read = match option.kind {
                Kind::Use => {
                    let (file, notes) = read_use(&source, &self.workload.0).map_err(Error::file)?;
                    self.workload = Workload::new(file);
                    warnings.extend(notes.messages(&source.name()));
                    continue;
                }
                Kind::Events => read_machine_changes(&source, &*self.machines()?, &self.workload.0)
                    .map(|(events, notes)| (Value::Events(events.into()), notes)),
                _ => {
                    read_series(&source, &self.workload.0).map(|(series, notes)| (Value::Series(series.into()), notes))
                }
            };
            let (value, notes) = read.map_err(Error::file)?;
            options::set(&mut self.options, option, value).map_err(Error::problem)?;
            warnings.extend(notes.messages(&source.name()));
        }
        Ok(warnings)
    }

    /// What is replayed on what, in a line.
    pub fn title(&self, scenario: &Scenario) -> String {
        let (file, cluster) = (&self.workload.0, &scenario.cluster);
        let origin = if self.cluster.is_some() { String::new() } else { format!(" ({})", file.default_cluster().1) };
        if let Some(hosts) = cluster.hosts().filter(|_| scenario.workload.is_all_resident()) {
            let (vms, hosts) = (counted(cluster.count(), "VM"), counted(hosts.ids().len(), "host"));
            return escape_controls(&format!("{}: {vms} on {hosts}{origin}", file_name(&file.name)));
        }
        let cores = cluster.total(Resource::Cores);
        let cores = format!("{} core{}", amount(cores), if cores == 1.0 { "" } else { "s" });
        let for_rent = cluster.ids().filter(|&id| cluster.spec(id).rental.is_some()).count();
        let machines = if for_rent > 0 {
            let owned = (cluster.count() > for_rent)
                .then(|| format!("{} and ", counted(cluster.count() - for_rent, "owned machine")));
            format!("{}up to {}", owned.unwrap_or_default(), counted(for_rent, "rented machine"))
        } else if cluster.count() == 1 {
            cores
        } else {
            format!("{} machines with {cores}", count(cluster.count()))
        };
        escape_controls(&format!(
            "{}: {} on {machines}{origin}",
            file_name(&file.name),
            counted(scenario.workload.count(), "task")
        ))
    }

    /// A line for each thing that the replay has no use for: machines that are down, options, which are called as
    /// `spelled` says, figures that only some machines have, and run times and resources that no machine has.
    pub fn unused(&self, scenario: &Scenario, spelled: fn(&str) -> String) -> Vec<String> {
        let down = self.cluster.as_ref().and_then(|given| given.0.down_note(&scenario.cluster));
        let down = down.into_iter().chain(self.cluster.as_ref().and_then(|given| given.0.shift_note(&self.workload.0)));
        let lacks = Lacks::of(&scenario.workload, &scenario.cluster);
        let options =
            lacks.of_options(&scenario.options).filter_map(|(key, lack)| Some(Lacks::no_effect(&spelled(key), lack?)));
        let unmatched = RunTimes::new(&scenario.workload, &scenario.cluster).unmatched(&scenario.workload);
        let unmatched = unmatched
            .iter()
            .take(10)
            .map(|kind| format!("the column `work.{kind}` is ignored: no machine has that name"));
        let cluster = scenario.cluster.for_workload(&scenario.workload);
        let absent = scenario.workload.resource_names().iter().filter(|&(resource, _)| cluster.total(resource) == 0.0);
        let absent = absent.map(|(_, name)| {
            format!("no machine has any `{name}`, which tasks ask for; give the cluster a column `resource.{name}`")
        });
        let hosts = scenario.cluster.hosts().filter(|_| scenario.workload.is_all_resident());
        let is_unshared =
            hosts.is_some_and(|hosts| hosts.cluster().specs().iter().all(|spec| spec.sharing == Sharing::Space));
        let unshared = is_unshared.then(|| {
            "each VM keeps whole cores, however little it uses, since no host has `sharing` = time".to_owned()
        });
        down.chain(unshared).chain(options).chain(lacks.of_machines()).chain(unmatched).chain(absent).collect()
    }

    /// All machines, those that are down too.
    fn machines(&self) -> Result<Arc<loadloom_core::Cluster>, Error> {
        let Some(Cluster(given)) = &self.cluster else { return Ok(self.workload.0.default_cluster().0) };
        given.machines_for(&self.workload.0).map_err(Error::file)
    }

    /// The machines without those that are down throughout. It numbers the machines of `events` anew.
    fn working(&self, events: &mut Arc<[MachineChange]>) -> Result<Arc<loadloom_core::Cluster>, Error> {
        let Some(Cluster(given)) = &self.cluster else { return self.machines() };
        let all = self.machines()?;
        let named: HashSet<_> = events.iter().map(|event| event.machine).collect();
        let working = given.working(&self.workload.0, |machine| named.contains(&machine)).map_err(Error::file)?;
        let renumbered =
            |event: &MachineChange| Some(MachineChange { machine: working.find(all.name(event.machine))?, ..*event });
        *events = events.iter().filter_map(renumbered).collect();
        Ok(working)
    }

    /// The workload, the machines that take part, and the options, once they have been checked against each other.
    pub fn scenario(&self) -> Result<Scenario, Error> {
        let mut ready = self.clone();
        ready.read_files()?;
        let (file, mut options) = (&ready.workload.0, ready.options);
        let cluster = self.working(&mut options.events)?;
        file.check_replay(&cluster).map_err(Error::file)?;
        options.check().map_err(|(cause, cure)| Error::input(cause, cure))?;
        let (first, last) = file.workload.submit_range();
        if file.workload.measured_from(options.warm_up) > last {
            let cause =
                format!("the warm-up leaves no task to measure: all are submitted within {}", duration(last - first));
            return Err(Error::input(cause, "give a shorter one"));
        }
        Ok(Scenario::new(Arc::clone(&file.workload), cluster, options, file.notes.skipped_count()))
    }

    /// `spec`, if it can run the scenario.
    pub fn suited(&self, scenario: &Scenario, spec: PolicySpec) -> Result<PolicySpec, Error> {
        match spec.check(&scenario.workload, &scenario.cluster) {
            Ok(()) => Ok(spec),
            Err(fault) => Err(Error::file(self.workload.0.fail(fault.task, Problem::new(fault.cause, fault.cure)))),
        }
    }

    /// The policies asked for, or all that apply; for a log, its baseline too; and the metric to rank them by.
    pub fn contenders(
        &self,
        scenario: &Scenario,
        asked: Vec<PolicySpec>,
        objective: Option<&'static Metric>,
    ) -> Result<(Vec<PolicySpec>, &'static Metric), Error> {
        let (chosen, metric) = (!asked.is_empty(), objective_for(scenario, objective)?);
        let suited = asked.into_iter().map(|spec| self.suited(scenario, spec));
        let mut policies = if chosen { suited.collect::<Result<_, _>>()? } else { applicable(scenario, metric) };
        if chosen && objective.is_some() {
            for form in policies.clone().iter().flat_map(|spec| aimed(spec, scenario, metric)) {
                if policies.iter().all(|spec| spec.to_string() != form.to_string()) {
                    policies.push(form);
                }
            }
        }
        let site = self.cluster.as_ref().and_then(|given| given.0.notes.scheduler.as_deref());
        Ok((with_baseline(scenario, policies, site, chosen), metric))
    }
}

/// The metric of this key.
pub fn metric(key: &str) -> Result<&'static Metric, Error> {
    Metric::named(key).map_err(|cure| Error::input(format!("there is no metric `{key}` to rank by"), cure))
}

/// The metric asked for, if the scenario can have it, or else the default.
pub fn objective_for(scenario: &Scenario, asked: Option<&'static Metric>) -> Result<&'static Metric, Error> {
    let Some(metric) = asked else { return Ok(Metric::default_for(scenario)) };
    match Lacks::of(&scenario.workload, &scenario.cluster).of_metric(metric, &scenario.options) {
        Some(lack) => Err(Error::input(
            format!("there is no {} without {lack}", metric.label),
            "add that, or go by another metric",
        )),
        None => Ok(metric),
    }
}
