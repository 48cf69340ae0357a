//! What one row of `sacct` says about a job or a step.

use loadloom_core::{Amounts, Fallback, MAX_SECONDS, Resource, Shape, Span, Symbols, YEAR};

use super::columns::Field::{self, *};
use super::rows::{Cells, Layout};
use super::values::{self, tres};
use crate::Problem;
use crate::loaded::too_large;
use crate::logs::job::{Job, NO_RUN_TIME, NOT_STARTED};
use crate::logs::local_time::Times;

type Reading = Result<Option<f64>, Problem>;

pub(super) struct Row<'a>(pub(super) &'a Cells<'a>);

impl<'a> Row<'a> {
    pub(super) fn text(&self, field: Field) -> &'a str {
        self.0[field as usize]
    }

    pub(super) fn either(&self, first: Field, second: Field) -> &'a str {
        self.text(if self.text(first).is_empty() { second } else { first })
    }

    fn get(&self, field: Field, read: impl Fn(&str) -> Reading) -> Reading {
        read(self.text(field)).map_err(|problem| problem.within(field.name()))
    }

    /// The value of the first of `fields` that has one. In a list of trackable resources it is called `name`.
    fn count(&self, name: &str, fields: &[Field]) -> Reading {
        let count = |&field: &Field| match field {
            AllocTRES | ReqTRES => self.get(field, |list| values::count(tres(list, name))),
            _ => self.get(field, values::count),
        };
        fields.iter().map(count).find_map(Result::transpose).transpose()
    }

    fn nodes(&self) -> Reading {
        self.count("node", &[AllocTRES, AllocNodes, NNodes])
    }

    /// What a job held, which may be more than it asked for.
    fn shape(&self, cores: f64, nodes: Option<f64>) -> Result<Shape, Problem> {
        let in_list = |list: &str| values::requested(tres(list, "mem"), cores, 1.0);
        let requested = self.get(ReqMem, |text| values::requested(text, cores, nodes.unwrap_or(1.0)))?;
        let memory = self.get(AllocTRES, in_list)?.or(requested).or(self.get(ReqTRES, in_list)?);
        let by_node = self.get(ReqGRES, values::gres_gpus)?.map(|gpus| gpus * nodes.unwrap_or(1.0));
        let gpus = self.get(AllocTRES, values::tres_gpus)?.or(self.get(ReqTRES, values::tres_gpus)?).or(by_node);
        let mut request = Amounts::ZERO;
        for (resource, amount) in [(Resource::Cores, Some(cores)), (Resource::Memory, memory), (Resource::Gpus, gpus)] {
            if amount.is_some_and(|amount| amount > Amounts::limit(resource)) {
                return Err(Problem::new("the job has over 1e9 GPUs or 1e12 MiB of memory", "check its request"));
            }
            request[resource] = Amounts::ticks(resource, amount.unwrap_or(0.0));
        }
        // sacct does not say how a job's CPUs were spread, and equal parts need not fit the nodes that it ran on.
        Ok(Shape { request, span: if nodes == Some(1.0) { Span::One } else { Span::Any } })
    }

    /// The MiB that a step used on each of its nodes. `MaxRSS` is that of its largest task.
    pub(super) fn step_memory(&self) -> Reading {
        let nodes = self.nodes()?.unwrap_or(1.0);
        let tasks = self.get(NTasks, values::count)?.unwrap_or(nodes);
        let total = self.get(TRESUsageInTot, |list| values::measured(tres(list, "mem")))?;
        Ok(total.or(self.get(MaxRSS, values::measured)?.map(|most| most * tasks)).map(|total| total / nodes))
    }

    /// The job, or else why it is no usable one. One that `is_pending` is taken to run for all of its limit.
    pub(super) fn job(
        &self,
        layout: &Layout,
        is_pending: bool,
        labels: &mut Symbols,
    ) -> Result<Result<Job, &'static str>, Problem> {
        let (start, end) = (self.get(Start, values::time)?, self.get(End, values::time)?);
        // Until it is eligible, a job is held or waits for others, and no policy could start it.
        let eligible = self.get(Eligible, values::time)?.filter(|&time| start.is_none_or(|start| time <= start));
        let submit = eligible.into_iter().chain(self.get(Submit, values::time)?).reduce(f64::max);
        let elapsed = match is_pending {
            true => self.get(Timelimit, values::duration)?.or(Some(YEAR)),
            false => self.get(ElapsedRaw, values::number)?.or(self.get(Elapsed, values::duration)?),
        };
        // An end before its start may yet be put right by a change of the clocks.
        let ran = elapsed.map_or(start.zip(end).is_some_and(|(start, end)| start != end), |seconds| seconds > 0.0);
        let cores = self.count("cpu", &[AllocTRES, NCPUS, AllocCPUS, ReqCPUS, ReqTRES])?;
        let (submit, cores) = match (submit, cores) {
            _ if start.is_none() && layout.has(Start) => return Ok(Err(NOT_STARTED)),
            _ if is_pending && eligible.is_none() && layout.has(Eligible) => {
                return Ok(Err("a pending job that is held, or waits for another or for its time"));
            }
            _ if !ran => return Ok(Err(NO_RUN_TIME)),
            (None, _) => return Ok(Err("a job with no submit time")),
            (_, None) => return Ok(Err("a job with no CPUs")),
            (Some(submit), Some(cores)) => (submit, cores),
        };
        let minutes = self.get(TimelimitRaw, values::number)?.map(|minutes| (minutes * 60.0).min(MAX_SECONDS));
        let asked_nodes = self.count("node", &[ReqTRES])?;
        let nodes = if is_pending { asked_nodes.filter(|&nodes| nodes > 1.0) } else { self.nodes()? };
        let suspended = self.get(Suspended, values::duration)?.unwrap_or(0.0);
        let is_unlimited = values::is_unlimited(self.either(Timelimit, TimelimitRaw));
        let mut label = |text| labels.intern(text).map_err(|_| too_large());
        let [account, qos, reservation, node_list] = [Account, QOS, Reservation, NodeList].map(|field| {
            Some(self.text(field))
                .filter(|text| !values::is_blank(text) && *text != "None assigned")
                .unwrap_or_default()
        });
        Ok(Ok(Job {
            times: Times { submit, start, end, length: elapsed.map(|elapsed| elapsed + suspended) },
            is_local: values::is_local(self.either(Submit, Eligible)),
            elapsed,
            fallback: if is_unlimited { Fallback::Limit } else { Fallback::Learned },
            limit: self.get(Timelimit, values::duration)?.or(minutes).filter(|&limit| limit > 0.0),
            cpu_time: self.get(TotalCPU, values::duration)?.filter(|&seconds| seconds > 0.0),
            shape: self.shape(cores, nodes)?,
            nodes: nodes.unwrap_or(1.0),
            requeued: self.text(State) == "REQUEUED",
            running: ["RUNNING", "SUSPENDED"].contains(&self.text(State)),
            group: label(self.either(JobID, JobIDRaw).split_once(['_', '+']).map_or("", |(array, _)| array))?,
            user: label(self.either(User, UID))?,
            name: label(self.text(JobName))?,
            partition: label(self.text(Partition))?,
            account: label(account)?,
            qos: label(qos)?,
            reservation: label(reservation)?,
            node_list: label(node_list)?,
            constraint: label(self.text(Constraints))?,
            asked: label(Some(self.text(ReqTRES)).filter(|list| list.contains("gres/gpu:")).unwrap_or_default())?,
            asked_cores: self.count("cpu", &[ReqTRES, ReqCPUS])?.filter(|&asked| asked < cores),
            asked_nodes,
            was_preempted: self.text(State) == "PREEMPTED",
            suspended,
            ..Job::default()
        }))
    }
}
