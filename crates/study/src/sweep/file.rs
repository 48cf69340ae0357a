//! Reads a study file. Every mistake that can be known without running is found here.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use loadloom_core::{Preemption, did_you_mean};
use loadloom_formats::toml::{self, Document, Item};
use loadloom_formats::values::Decimal;
use loadloom_formats::{Error, Frame, Problem, Source};
use loadloom_policies::PolicySpec;
use loadloom_sim::Options;
use rayon::prelude::*;

use super::axes::{Settings, Variant, check_size, entry, nonempty, text, twice};
use super::inputs::{InputHash, Machines, Reader, Table, Tasks, sha256};
use super::policies::{self, Contender};
use super::{Cell, Claim, Figure, Point, Study, extras, replay};
use crate::options::switch;
use crate::{Lacks, Metric, applicable};

/// The version of the study file's format.
const SCHEMA: &str = "1";

/// The most runs in a study.
const MAX_RUNS: usize = 1_000_000;

const KEYS: [&str; 13] = [
    "schema", "title", "seeds", "metrics", "baseline", "policies", "policy", "workload", "cluster", "replay", "claim",
    "proposed", "figure",
];

impl Study {
    /// Reads a study file, and the files that it names.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let source = Source::from_argument(path);
        Self::parse(&source.name(), &source.read_text(toml::MAX_BYTES)?, path.parent().unwrap_or(Path::new("")))
    }

    /// Reads `content`, the text of the file called `name`. Paths in it count from `folder`.
    pub fn parse(name: &str, content: &str, folder: &Path) -> Result<Self, Error> {
        Self::parse_with(name, content, folder, &[], &[])
    }

    /// Reads a study, with policies that run after the file's own at each point, and tables that stand in for the files of
    /// their names.
    pub fn parse_with(
        name: &str,
        content: &str,
        folder: &Path,
        externals: &[PolicySpec],
        frames: &[(String, Frame)],
    ) -> Result<Self, Error> {
        let document = Document::parse(name, content)?;
        let top = document.root();
        let root = top.entries(&KEYS)?;
        entry(&root, "schema").map(|item| item.parse(schema)).transpose()?;
        let seeds = entry(&root, "seeds").as_ref().map_or(Ok(vec![1]), seeds)?;
        let metrics = entry(&root, "metrics").as_ref().map_or(Ok(Vec::new()), metrics)?;
        let (contenders, replays) =
            (policies::read(&root, !externals.is_empty())?, replay::read(entry(&root, "replay"))?);

        let file = Path::new(name).file_name().map_or(name.into(), |file| file.to_string_lossy()).into_owned();
        let title = text(&root, "title")?.unwrap_or_else(|| file.clone());
        let hashes = vec![InputHash { file, sha256: sha256(content) }];
        let mut reader = Reader { name, folder, frames, hashes, warnings: Vec::new() };
        let clusters = tables(&root, "cluster", |item, number| reader.cluster(item, number))?;
        let workloads = tables(&root, "workload", |item, number| reader.workload(item, number))?;
        if workloads.is_empty() {
            let cure = "add a [[workload]] table, with a `file` or the keys of `loadloom generate tasks`";
            return Err(top.fail(Problem::new("the study has no workload", cure)));
        }

        let mut study = Self {
            title,
            metrics,
            seeds,
            baseline: String::new(),
            axes: Vec::new(),
            points: Vec::new(),
            cells: Vec::new(),
            claims: Vec::new(),
            proposed: None,
            figures: Vec::new(),
            inputs: reader.hashes,
            warnings: reader.warnings,
        };
        study.lay_out(&set_ups(&workloads, &clusters)?, &replays, contenders.as_deref(), externals, top)?;
        if study.run_count() > MAX_RUNS {
            let cause = format!("the study has {} runs, and the limit is {MAX_RUNS}", study.run_count());
            return Err(entry(&root, "seeds").unwrap_or(top).fail(Problem::new(cause, "use fewer seeds, or split it")));
        }
        study.baseline = match entry(&root, "baseline") {
            Some(item) => item.parse(|name| study.policy_named(name))?,
            None => study.cells[0].policy.clone(),
        };
        let claims = entry(&root, "claim").iter().flat_map(Item::elements).collect::<Vec<_>>();
        study.claims = claims.iter().map(|item| Claim::read(item, &study)).collect::<Result<_, _>>()?;
        study.proposed =
            entry(&root, "proposed").map(|item| item.parse(|name| study.policy_named(name))).transpose()?;
        let figures = entry(&root, "figure").iter().flat_map(Item::elements).collect::<Vec<_>>();
        study.figures = figures.iter().map(|item| Figure::read(item, &study)).collect::<Result<_, _>>()?;
        Ok(study)
    }

    /// Makes the points and the cells.
    fn lay_out(
        &mut self,
        set_ups: &[Point],
        replays: &[Variant<Options>],
        asked: Option<&[Contender<'_>]>,
        externals: &[PolicySpec],
        top: Item<'_>,
    ) -> Result<(), Error> {
        check_size(&top, set_ups.len() * replays.len() * asked.map_or(1, |asked| asked.len().max(1)))?;
        let preemption = replays.iter().map(|replay| replay.value.preemption).find(|&mode| mode != Preemption::None);
        let tried: Vec<_> = set_ups
            .par_iter()
            .map(|set_up| try_out(set_up, &self.seeds, preemption.unwrap_or_default(), asked, top))
            .collect();
        // What each option lacks, if it does so at every point that has it.
        let mut idle = BTreeMap::new();
        for (set_up, tried) in set_ups.iter().zip(tried) {
            let (mut contenders, objective, lacks) = tried?;
            for external in externals.iter().map(|external| Contender::plain(external.clone(), top)) {
                if contenders.iter().any(|contender| contender.label == external.label) {
                    let cause = format!("two policies are named `{}`", external.label);
                    return Err(top.fail(Problem::new(cause, "give your own another name")));
                }
                contenders.push(external);
            }
            if self.metrics.is_empty() {
                self.metrics = vec![objective, &Metric::MEAN_WAIT, &Metric::MEAN_RESPONSE];
            }
            for replay in replays {
                for (key, lack) in lacks.of_options(&replay.value) {
                    idle.entry(key).and_modify(|others| *others = lack.and(*others)).or_insert(lack);
                }
                let (settings, first) = (set_up.settings.clone().and(&replay.settings), self.cells.len());
                self.cells.extend(contenders.iter().map(|contender| Cell {
                    point: self.points.len(),
                    policy: contender.label.clone(),
                    family: contender.family.clone(),
                    settings: settings.clone().and(&contender.settings),
                    spec: contender.spec.clone(),
                }));
                check_size(&top, self.cells.len())?;
                let (workload, cluster) = (set_up.workload.clone(), set_up.cluster.clone());
                let (cells, is_split) = (first..self.cells.len(), set_up.is_split);
                self.points.push(Point { settings, cells, workload, is_split, cluster, options: replay.value.clone() });
            }
        }
        let line = |(key, lack): (&str, Option<&str>)| Some(Lacks::no_effect(&format!("`{key}`"), lack?));
        self.warnings.extend(idle.into_iter().filter_map(line));
        for (axis, _) in self.cells.iter().flat_map(|cell| cell.settings.iter()) {
            if !self.axes.iter().any(|known| known == axis) {
                self.axes.push(axis.to_owned());
            }
        }
        Ok(())
    }

    fn policy_named(&self, name: &str) -> Result<String, Problem> {
        let names: BTreeSet<&str> = self.cells.iter().map(|cell| cell.policy.as_str()).collect();
        match names.contains(name) {
            true => Ok(name.to_owned()),
            false => Err(Problem::new(format!("the study has no policy `{name}`"), did_you_mean(name, names))),
        }
    }
}

/// Builds a set-up once, and gives the policies to run on it, the metric that suits it, and what it lacks.
fn try_out<'a>(
    set_up: &Point,
    seeds: &[u64],
    preemption: Preemption,
    asked: Option<&[Contender<'a>]>,
    top: Item<'a>,
) -> Result<(Vec<Contender<'a>>, &'static Metric, Lacks), Error> {
    let mut scenario = set_up.scenario(seeds, 0)?;
    scenario.options.preemption = preemption;
    for Contender { spec, place, .. } in asked.unwrap_or_default() {
        spec.check(&scenario.workload, &scenario.cluster).map_err(|fault| {
            let cause = format!("with {}, {}", set_up.settings.describe(&["workload", "cluster"]), fault.cause);
            place.fail(Problem::new(cause, fault.cure))
        })?;
    }
    let metric = Metric::default_for(&scenario);
    let contenders = match asked {
        None => applicable(&scenario, metric).into_iter().map(|spec| Contender::plain(spec, top)).collect(),
        Some(asked) => asked.to_vec(),
    };
    Ok((contenders, metric, Lacks::of(&scenario.workload, &scenario.cluster)))
}

/// Each workload on each of its clusters, as points without options or cells.
fn set_ups(workloads: &[Table<'_, Tasks>], clusters: &[Table<'_, Machines>]) -> Result<Vec<Point>, Error> {
    let own = Variant { value: Machines::Own, settings: Settings::default().with("cluster", "own") };
    let named = |name: &str| {
        let names = || clusters.iter().map(|cluster| cluster.name.as_str()).chain(["own"]);
        match clusters.iter().find(|cluster| cluster.name == name) {
            Some(cluster) => Ok(&cluster.variants[..]),
            None if name == "own" => Ok(std::slice::from_ref(&own)),
            None => Err(Problem::new(format!("the study has no cluster `{name}`"), did_you_mean(name, names()))),
        }
    };
    let (mut points, mut seen) = (Vec::new(), BTreeSet::new());
    for workload in workloads {
        let chosen: Vec<&[Variant<Machines>]> = match entry(&workload.entries, "cluster") {
            Some(names) => nonempty(&names)?.iter().map(|name| name.parse(named)).collect::<Result<_, _>>()?,
            None if clusters.is_empty() => vec![std::slice::from_ref(&own)],
            None => clusters.iter().map(|cluster| &cluster.variants[..]).collect(),
        };
        let is_split = entry(&workload.entries, "split").map_or(Ok(false), |item| item.parse(switch))?;
        for tasks in &workload.variants {
            for machines in chosen.iter().copied().flatten() {
                check_size(&workload.place, points.len() + 1)?;
                let settings = tasks.settings.clone().and(&machines.settings);
                if !seen.insert(settings.clone()) {
                    return Err(twice(&workload.place, &settings.describe(&["workload", "cluster"])));
                }
                let (workload, cluster) = (tasks.value.clone(), machines.value.clone());
                points.push(Point { settings, cells: 0..0, workload, is_split, cluster, options: Options::default() });
            }
        }
    }
    Ok(points)
}

fn tables<'a, T>(
    root: &[Item<'a>],
    key: &str,
    mut read: impl FnMut(Item<'a>, usize) -> Result<Table<'a, T>, Error>,
) -> Result<Vec<Table<'a, T>>, Error> {
    const MAX_TABLES: usize = 10_000;
    let (mut tables, mut names, mut variants) = (Vec::new(), BTreeSet::new(), 0);
    for (item, number) in entry(root, key).iter().flat_map(Item::elements).zip(1..) {
        if number > MAX_TABLES {
            let cause = format!("there are more than {MAX_TABLES} [[{key}]] tables");
            return Err(item.fail(Problem::new(cause, "split the study")));
        }
        let table = read(item, number)?;
        variants += table.variants.len();
        check_size(&item, variants)?;
        if !names.insert(table.name.clone()) {
            return Err(twice(&item, &table.name));
        }
        tables.push(table);
    }
    Ok(tables)
}

fn schema(text: &str) -> Result<(), Problem> {
    let cause = || format!("this Loadloom reads version {SCHEMA} of study files, not `{text}`");
    if text == SCHEMA { Ok(()) } else { Err(Problem::new(cause(), "use a newer Loadloom")) }
}

pub(super) fn metric(key: &str) -> Result<&'static Metric, Problem> {
    extras::named(key).map_err(|cure| Problem::new(format!("there is no metric `{key}`"), cure))
}

fn metrics(item: &Item<'_>) -> Result<Vec<&'static Metric>, Error> {
    let mut metrics = Vec::new();
    for element in nonempty(item)? {
        match element.parse(metric)? {
            metric if metrics.contains(&metric) => return Err(twice(&element, metric.key)),
            metric => metrics.push(metric),
        }
    }
    Ok(metrics)
}

/// Reads `30` (seeds 1 to 30), `"101..130"` or `[3, 7]`.
fn seeds(item: &Item<'_>) -> Result<Vec<u64>, Error> {
    let seed = |text: &str| {
        let cure = "write a count such as 30, a range such as \"101..130\", or a list of whole numbers";
        text.trim().parse::<u64>().map_err(|_| Problem::new(format!("`{text}` is not a seed"), cure))
    };
    if !item.is_list() {
        return item.parse(|text| match text.split_once("..") {
            None => Ok((1..=Decimal::Point.count(text, 1, MAX_RUNS)? as u64).collect()),
            Some((first, last)) => match (seed(first)?, seed(last)?) {
                (first, last) if first <= last && last - first < MAX_RUNS as u64 => Ok((first..=last).collect()),
                _ => Err(Problem::new(format!("`{text}` is no range of 1 to {MAX_RUNS} seeds"), "correct its ends")),
            },
        });
    }
    let mut seen = BTreeSet::new();
    let once = |element: &Item<'_>| match element.parse(seed)? {
        seed if seen.insert(seed) => Ok(seed),
        seed => Err(element.fail(Problem::new(format!("seed {seed} is given twice"), "remove one"))),
    };
    nonempty(item)?.iter().map(once).collect()
}
