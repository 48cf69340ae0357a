//! The workloads of the simulator Batsim: jobs, and the profiles that say what they do.

use std::collections::HashMap;

use loadloom_core::{Amounts, MachineSpec, Resource};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::log::Log;
use super::run::{Run, number};
use crate::error::quoted;
use crate::text::json::{self, list, text};
use crate::text::lines::Lines;
use crate::workflow::LineCounter;
use crate::{Error, Format, Problem, WorkloadFile};

/// The most sequences inside one another.
const MAX_NESTING: usize = 100;

const CURE: &str = "give a workload of Batsim, with `jobs` and `profiles`";

#[derive(Deserialize)]
struct Root<'a> {
    nb_res: Option<f64>,
    #[serde(borrow)]
    jobs: Vec<&'a RawValue>,
    profiles: HashMap<String, &'a RawValue>,
}

/// The profiles, with the seconds of those that have been asked for.
struct Profiles<'a>(HashMap<String, &'a RawValue>, HashMap<String, f64>);

impl Profiles<'_> {
    fn seconds(&mut self, name: &str, depth: usize) -> Result<f64, Problem> {
        if let Some(&seconds) = self.1.get(name) {
            return Ok(seconds);
        }
        let fail = |what: &str, cure| Problem::new(format!("the profile {} {what}", quoted(name)), cure);
        let profile = self.0.get(name).ok_or_else(|| fail("is missing", "add it to `profiles`"))?;
        let profile = json::record(profile.get(), ("", 1), CURE).map_err(|_| fail("cannot be read", CURE))?;
        let seconds = match &*text(&profile, "type") {
            _ if depth > MAX_NESTING => {
                return Err(fail("is in a sequence over 100 deep", "check that none has itself as a part"));
            }
            "delay" | "DelayProfile" => needed(&profile, "delay")?,
            "composed" | "SequentialCompositionProfile" => {
                let parts = list(&profile, "seq").iter().map(|part| self.seconds(&text(part, ""), depth + 1));
                parts.sum::<Result<f64, _>>()? * number("repeat", &text(&profile, "repeat nb"))?.max(1.0)
            }
            kind => {
                let what = format!("has the type {}, whose run time depends on a platform of SimGrid", quoted(kind));
                return Err(fail(&what, "use profiles of the type `delay`, or give Batsim's out_jobs.csv as a table"));
            }
        };
        self.1.insert(name.to_owned(), seconds);
        Ok(seconds)
    }
}

fn needed(object: &Value, key: &str) -> Result<f64, Problem> {
    crate::values::Decimal::Point.number(&text(object, key)).map_err(|problem| problem.within(key))
}

pub(crate) fn read(lines: &mut Lines<'_>) -> Result<WorkloadFile, Error> {
    let (name, whole, mut log) = (lines.name(), lines.read_all(json::MAX_BYTES)?, Log::new());
    let root: Root<'_> = json::parse(&whole, (name, 1), "JSON for Batsim", CURE)?;
    let (mut profiles, mut counter) = (Profiles(root.profiles, HashMap::new()), LineCounter::new(&whole));
    log.has_reruns = false;
    for job in root.jobs {
        let line = counter.line_of(job.get());
        let job = json::record(job.get(), (name, line), CURE)?;
        let mut add = || {
            let [id, profile, user, after] = ["id", "profile", "user", "dependencies"].map(|key| text(&job, key));
            let run = Run {
                id: &id,
                kind: &profile,
                user: &user,
                after: &after.replace(',', " "),
                submit: needed(&job, "subtime")?,
                work: profiles.seconds(&profile, 0)?,
                limit: Some(number("walltime", &text(&job, "walltime"))?),
                cores: needed(&job, "res")?,
                spans: true,
                ..Run::default()
            };
            log.add(&run, line)
        };
        add().map_err(|problem| problem.at(name, line))?;
    }
    let mut file = log.into_file(name, Format::Batsim)?;
    if let Some(cores) = root.nb_res.filter(|cores| (1.0..=Amounts::limit(Resource::Cores)).contains(cores)) {
        file.set_pool(MachineSpec::with_cores(cores), "the workload's nb_res");
    }
    Ok(file)
}
