//! The parameters of `hierarchy`, and the inputs that it refuses.

use loadloom_core::{Cluster, Workload};

use super::levels::Levels;
use super::shape::Shape;
use crate::search::genetic::{Genetic, MUTATION, POPULATION, TOURNAMENT};
use crate::search::objective::{ELECTRICITY_PRICE, OBJECTIVE, Objective};
use crate::search::{Genes, STEPS};
use crate::{Kind, Param, PolicySpec, Unsuited};

const MAX_LAYERS: usize = 8;

/// What `auto` tries.
const GROUP_CHOICES: [usize; 12] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64];
const LAYER_CHOICES: [usize; 3] = [1, 2, 3];

/// The elementary steps that brute force may take unless `steps` says otherwise: some tens of seconds.
const BRUTE_EFFORT: f64 = 4e9;

fn count_or_auto(text: &str, most: usize) -> Result<(), String> {
    let allowed = text == "auto" || text.parse().is_ok_and(|count| (1..=most).contains(&count));
    if allowed { Ok(()) } else { Err(format!("write a whole number from 1 to {most}, or `auto`")) }
}

const fn param(name: &'static str, kind: Kind, default: &'static str, help: &'static str) -> Param {
    Param { name, kind, default, help }
}

const GROUPS: Param = param(
    "groups",
    Kind::Checked { what: "a whole number, or auto", check: |text| count_or_auto(text, 10_000) },
    "4",
    "How many sub-schedulers are under the scheduler",
);
const LAYERS: Param = param(
    "layers",
    Kind::Checked { what: "a whole number, or auto", check: |text| count_or_auto(text, MAX_LAYERS) },
    "1",
    "How many layers of sub-schedulers there are; each has twice as many as the one above",
);
const SEARCH: Param =
    param("search", Kind::Choice(&["ga", "sa", "brute", "sorted"]), "ga", "How the pattern of connections is found");
const PATTERN: Param = param(
    "pattern",
    Kind::Checked { what: "numbers like 2-0-1-0-1", check: |text| fixed_pattern(text).map(drop) },
    "auto",
    "Each machine's sub-scheduler, for a static hierarchy without search",
);
const REWIRE: Param =
    param("rewire", Kind::SWITCH, "true", "Whether to search again when a job arrives or a machine joins or leaves");
const LEVELS: Param = param(
    "levels",
    Kind::Checked { what: "policies like max-min/round-robin", check: |text| Levels::parse(text).map(drop) },
    "round-robin",
    "The policy of each level, from the top; the last holds for the rest",
);
const LATENCY: Param = param("latency", Kind::Duration, "0", "How long a task takes for each hop down the tree");
const GENERATIONS: Param =
    param("generations", Kind::Integer { least: 0, most: 100_000_000 }, "100", "How many generations `ga` breeds");
const TEMPERATURE: Param =
    param("temperature", Kind::Number { least: 1.0, most: 1e12 }, "10000", "Where `sa` begins; it ends at 1");
const COOLING: Param =
    param("cooling", Kind::Number { least: 1e-9, most: 1.0 }, "0.003", "The part by which `sa` cools at each step");
const CANDIDATE: Param = param(
    "candidate",
    Kind::Choice(&["random", "neighbour"]),
    "random",
    "Whether `sa` draws a fresh pattern at each step, or changes the present one a little",
);

pub(super) const PARAMS: &[Param] = &[
    GROUPS,
    LAYERS,
    SEARCH,
    PATTERN,
    REWIRE,
    LEVELS,
    LATENCY,
    OBJECTIVE,
    ELECTRICITY_PRICE,
    STEPS,
    POPULATION,
    GENERATIONS,
    TOURNAMENT,
    MUTATION,
    TEMPERATURE,
    COOLING,
    CANDIDATE,
];

fn fixed_pattern(text: &str) -> Result<Option<(Shape, Genes)>, String> {
    match (text != "auto").then(|| Shape::parse(text)).transpose()? {
        Some((shape, _)) if shape.layers() > MAX_LAYERS => Err(format!("write at most {MAX_LAYERS} layers")),
        pattern => Ok(pattern),
    }
}

pub(super) enum Method {
    Genetic { genetic: Genetic, generations: u64 },
    Anneal { temperature: f64, cooling: f64, leaps: bool },
    Brute,
    Sorted,
    Fixed(Shape, Genes),
}

pub(super) struct Settings {
    /// `None` is `auto`, here and for `layers` and `steps`.
    groups: Option<usize>,
    layers: Option<usize>,
    pub(super) steps: Option<u64>,
    pub(super) method: Method,
    pub(super) rewires: bool,
    pub(super) levels: Levels,
    latency: f64,
    pub(super) objective: Objective,
}

impl Settings {
    pub(super) fn of(spec: &PolicySpec) -> Self {
        let (Ok(pattern), Ok(levels)) = (fixed_pattern(spec.word(&PATTERN)), Levels::parse(spec.word(&LEVELS))) else {
            unreachable!("the spec was checked");
        };
        let rewires = spec.switch(&REWIRE) && pattern.is_none();
        let method = match (pattern, spec.word(&SEARCH)) {
            (Some((shape, genes)), _) => Method::Fixed(shape, genes),
            (_, "brute") => Method::Brute,
            (_, "sorted") => Method::Sorted,
            (_, "sa") => {
                let (temperature, cooling) = (spec.number(&TEMPERATURE), spec.number(&COOLING));
                Method::Anneal { temperature, cooling, leaps: spec.word(&CANDIDATE) == "random" }
            }
            _ => Method::Genetic { genetic: Genetic::of(spec), generations: spec.number(&GENERATIONS) as u64 },
        };
        let (groups, layers) = (spec.word(&GROUPS).parse().ok(), spec.word(&LAYERS).parse().ok());
        let (steps, latency, objective) = (spec.count(&STEPS), spec.number(&LATENCY), Objective::of(spec));
        Self { groups, layers, steps, method, rewires, levels, latency, objective }
    }

    /// The seconds from the scheduler to a server.
    pub(super) fn delay(&self, layers: usize) -> f64 {
        self.latency * (layers + 1) as f64
    }

    /// The shapes to choose from, the simplest first. With too few servers for any, each has a sub-scheduler of its own.
    pub(super) fn shapes(&self, servers: usize) -> Vec<Shape> {
        let choices = |given: Option<usize>, all: &[usize]| given.map_or(all.to_vec(), |count| vec![count]);
        let mut shapes = Vec::new();
        for layers in choices(self.layers, &LAYER_CHOICES) {
            let groups = choices(self.groups, &GROUP_CHOICES);
            shapes.extend(groups.into_iter().filter_map(|groups| Shape::new(servers, groups, layers)));
        }
        if shapes.is_empty() {
            shapes.extend(Shape::new(servers, servers.min(self.groups.unwrap_or(1)), 1));
        }
        shapes
    }
}

pub(super) fn check(spec: &PolicySpec, workload: &Workload, cluster: &Cluster) -> Result<(), Unsuited> {
    let (settings, machines) = (Settings::of(spec), cluster.count());
    let fail = |cause, cure: &str| Err(Unsuited { task: None, cause, cure: cure.to_owned() });
    let lowest = settings.groups.unwrap_or(1) << (settings.layers.unwrap_or(1) - 1);
    let mut layers = settings.layers.unwrap_or(LAYER_CHOICES.len());
    if let Method::Fixed(shape, _) = &settings.method {
        layers = shape.layers();
        if let Some(idle) = [GROUPS, LAYERS, SEARCH].iter().find(|param| spec.gives(param)) {
            return fail(format!("a fixed `pattern` leaves nothing for `{}` to say", idle.name), "keep one of the two");
        }
        if shape.servers() != machines {
            let cause = format!("the pattern connects {} server(s), and the cluster has {machines}", shape.servers());
            return fail(cause, "give a sub-scheduler for each machine");
        }
    } else if lowest > machines && (spec.gives(&GROUPS) || spec.gives(&LAYERS)) {
        let cause = format!("{lowest} sub-schedulers need a server each, and the cluster has {machines}");
        return fail(cause, "lower `groups` or `layers`");
    }
    if settings.levels.count() > layers + 1 {
        let cause =
            format!("`levels` names {} policies, and the tree has {} levels", settings.levels.count(), layers + 1);
        return fail(cause, "name fewer, or raise `layers`");
    }
    if let Method::Brute = settings.method {
        check_brute(&settings, workload, machines)?;
    }
    settings.objective.check(workload, cluster)
}

fn check_brute(settings: &Settings, workload: &Workload, machines: usize) -> Result<(), Unsuited> {
    let patterns: f64 = settings.shapes(machines).iter().map(Shape::pattern_count).sum();
    let plain = workload.shapes().len() == 1 && workload.machine_types().count() == 0;
    let summed = plain && settings.levels.are_round_robin() && !settings.objective.is_per_task();
    let effort = if summed { machines } else { settings.levels.effort(workload.count(), machines) };
    let limit = settings.steps.map_or((BRUTE_EFFORT / effort as f64).ceil(), |steps| steps as f64);
    if patterns <= limit {
        return Ok(());
    }
    let count = match patterns {
        ..1e15 => patterns.to_string(),
        f64::INFINITY => "more than 1e308".to_owned(),
        _ => format!("{patterns:.2e}"),
    };
    let cause =
        format!("brute force would have to try {count} patterns for {machines} servers, and its limit is {limit}");
    Err(Unsuited { task: None, cause, cure: "use `search=ga`, `sa` or `sorted`, or raise `steps`".to_owned() })
}
