//! What an option or a metric needs of the input, and whether the input has it.

use loadloom_core::pods::OWNER;
use loadloom_core::{Cluster, Power, Preemption, Resource, Workload};
use loadloom_sim::Options;
use loadloom_sim::options::Need;

use crate::Metric;
use crate::bill::has_rent;

const WATTS: &str = "`idle_watts` and `peak_watts` for every machine";
const PRICES: &str = "a `price_per_hour` for every machine";

/// For each thing that an option may need: what to add to the input, if it is not there.
#[derive(Clone, Copy, Debug)]
pub struct Lacks {
    watts: Option<&'static str>,
    prices: Option<&'static str>,
    arrivals: Option<&'static str>,
    deadlines: Option<&'static str>,
    measured_use: Option<&'static str>,
    limits: Option<&'static str>,
    open_estimates: Option<&'static str>,
    logged_waits: Option<&'static str>,
    levels: Option<&'static str>,
    hosts: Option<&'static str>,
    rented: Option<&'static str>,
    data_prices: Option<&'static str>,
    /// Whether every site with machines has a price of electricity, and a carbon intensity.
    own_tariffs: [bool; 2],
    has_spot: bool,
    varying_services: Option<&'static str>,
    replicas: Option<&'static str>,
    /// Whether some machines have a price, power figures, and a time to boot.
    any_price: bool,
    any_watts: bool,
    any_boot_time: bool,
}

fn unless(is_there: bool, what: &'static str) -> Option<&'static str> {
    (!is_there).then_some(what)
}

impl Lacks {
    /// Looks the input over.
    pub fn of(workload: &Workload, cluster: &Cluster) -> Self {
        let levels = || [cluster].into_iter().chain(cluster.hosts().map(|hosts| hosts.cluster()));
        let all = |has: fn(&Power) -> bool| levels().any(|level| level.specs().iter().all(|spec| has(&spec.power)));
        let any = |has: fn(&Power) -> bool| levels().flat_map(Cluster::specs).any(|spec| has(&spec.power));
        let (has_watts, has_price) =
            (|power: &Power| power.watts(0.0).is_some(), |power: &Power| power.price_per_hour.is_some());
        let is_measured = |resource| workload.ids().any(|task| workload.measured(task, resource).is_some());
        let memory = is_measured(Resource::Memory);
        let has_limit = memory || workload.ids().any(|task| workload.time_limit(task).is_some());
        // Without measurements a task uses what it asks for, which may still be less than another of its kind asks for.
        let kinds_may_differ = workload.kinds().count() > 0 && workload.shapes().len() > 1;
        Self {
            watts: unless(all(has_watts), WATTS),
            prices: unless(all(has_price) || has_rent(cluster), PRICES),
            rented: unless(cluster.has_rented(), "machines that are `rented`"),
            data_prices: unless(
                cluster.sites().all_links().any(|link| link.price_per_gib > 0.0),
                "a link with a `price_per_gib`",
            ),
            own_tariffs: [0, 1].map(|at| {
                cluster
                    .ids()
                    .all(|id| cluster.site(id).is_some_and(|site| cluster.sites().list()[site].tariffs[at].is_some()))
            }),
            has_spot: cluster.has_spot(),
            arrivals: unless(workload.has_arrivals(), "tasks with different `submit` times"),
            deadlines: unless(workload.deadline_count() > 0, "tasks with a `deadline`"),
            measured_use: unless(
                memory || is_measured(Resource::Cores) || kinds_may_differ,
                "tasks with `used_cores` or `used_memory`",
            ),
            limits: unless(has_limit, "tasks with a `time_limit` or `used_memory`"),
            open_estimates: unless(workload.estimate_count() < workload.count(), "tasks without an `estimate`"),
            logged_waits: unless(workload.logged_wait_count() > 0, "a log that has the jobs' waits"),
            levels: unless(cluster.has_levels(), "machines or hosts with `frequency_levels`"),
            hosts: unless(cluster.has_shared_processors(), "VMs on hosts, or machines with `frequency_levels`"),
            varying_services: unless(
                workload.service_count() > 0 && workload.has_varying_use(),
                "services whose use varies",
            ),
            replicas: unless(
                workload.has_pods()
                    && workload.ids().filter_map(|task| workload.pod(task)).any(|pod| pod.labels.contains_key(OWNER)),
                "pods that are replicas of one owner",
            ),
            any_price: any(has_price),
            any_watts: any(has_watts),
            any_boot_time: any(|power| power.boot_time.is_some()),
        }
    }

    /// Each option that is set, by its key in a study file, with what it lacks to have an effect.
    pub fn of_options(&self, options: &Options) -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
        let lack = |need| match need {
            Need::Nothing => None,
            Need::Arrivals => self.arrivals,
            Need::Limits => self.limits,
            Need::OpenEstimates => self.open_estimates,
            Need::LoggedWaits => self.logged_waits,
            Need::MeasuredUse => self.measured_use,
            Need::Outages => unless(
                self.has_spot || options.mtbf.is_some() || !options.events.is_empty(),
                "machines that fail: an MTBF, or events",
            ),
            Need::RandomFailures => unless(options.mtbf.is_some(), "an MTBF"),
            Need::Checkpoints => unless(
                options.preemption == Preemption::Checkpoint || options.checkpoint_every.is_some(),
                "preemption by `checkpoint`, or periodic checkpoints",
            ),
            Need::Restarts => unless(
                options.mtbf.is_some()
                    || !options.events.is_empty()
                    || self.has_spot
                    || options.right_size
                    || options.preemption == Preemption::Requeue,
                "tasks that start over: machines that fail, or preemption by `requeue`",
            ),
            Need::Savings => unless(
                self.any_watts || self.any_price || self.any_boot_time,
                "machines with `idle_watts` or a `price_per_hour`",
            ),
            Need::Watts => self.watts,
            Need::Rented => self.rented,
            Need::Replicas => self.replicas,
            Need::Prices => self.prices,
            Need::Levels => self.levels,
            Need::VaryingServices => self.varying_services,
        };
        options.changed().map(move |option| (option.key, lack(option.needs)))
    }

    /// The sentence for something that the user has asked for in vain.
    pub fn no_effect(asked: &str, lack: &str) -> String {
        format!("{asked} has no effect without {lack}")
    }

    /// A line for each figure that only some machines have, so that there is no total.
    pub fn of_machines(&self) -> impl Iterator<Item = String> {
        let partly = [("energy", self.watts, self.any_watts), ("machine cost", self.prices, self.any_price)];
        let line = |(total, lack, any): (&str, Option<&str>, bool)| {
            lack.filter(|_| any).map(|lack| format!("there is no {total} without {lack}"))
        };
        partly.into_iter().filter_map(line)
    }

    /// What runs with these options lack to have a value of `metric`.
    pub fn of_metric(&self, metric: &Metric, options: &Options) -> Option<&'static str> {
        let energy_cost =
            self.watts.or(unless(options.electricity_price.is_some() || self.own_tariffs[0], "an electricity price"));
        match metric.key {
            "deadline_miss_rate" | "job_deadline_miss_rate" => self.deadlines,
            "energy_joules" => self.watts,
            "energy_cost" => energy_cost,
            "carbon_grams" => {
                self.watts.or(unless(options.carbon_intensity.is_some() || self.own_tariffs[1], "a carbon intensity"))
            }
            "machine_cost" => self.prices,
            "rentals" => self.rented,
            "data_cost" => self.data_prices,
            "migrations" | "slatah" | "pdm" | "slav" | "overloaded_share" => self.hosts,
            "cost" if self.any_price => self.prices,
            "cost" => energy_cost
                .and(self.data_prices)
                .map(|_| "a `price_per_hour` for every machine, or watts and an electricity price"),
            _ => None,
        }
    }
}
