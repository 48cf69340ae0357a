//! A workload's load, sizes and idle requests, for the terminal.

use loadloom_study::workload_summary::{Load, Range, SizeClass, Use, WorkloadSummary};

use crate::terminal::{facts, table};
use crate::units::{amount, count, duration, number, percent};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

fn range(range: Range, show: fn(f64) -> String) -> String {
    let Range { mean, p50, p95, max } = range;
    format!("mean {}, median {}, 95% {}, most {}", show(mean), show(p50), show(p95), show(max))
}

fn load(load: &Load) -> String {
    let most = load.cores.iter().copied().fold(0.0, f64::max);
    let bar = |&cores: &f64| if cores > 0.0 { BARS[((cores / most * 8.0) as usize).min(7)] } else { ' ' };
    let mean = load.cores.iter().sum::<f64>() / load.cores.len() as f64;
    format!(
        "Cores that would be busy if no task waited, {} a bar: {} on average, and {} at most\n|{}|\n",
        duration(load.step),
        number(mean),
        number(most),
        load.cores.iter().map(bar).collect::<String>()
    )
}

fn sizes(classes: &[SizeClass]) -> String {
    let tasks: usize = classes.iter().map(|class| class.tasks).sum();
    let core_seconds = classes.iter().map(|class| class.core_seconds).sum::<f64>().max(f64::MIN_POSITIVE);
    let row = |class: &SizeClass| {
        let name = match class.max_cores {
            ..=2.0 => amount(class.max_cores),
            most => format!("{}-{}", amount(most / 2.0 + 1.0), amount(most)),
        };
        let shares = [class.tasks as f64 / tasks as f64, class.core_seconds / core_seconds].map(percent);
        [name, count(class.tasks)].into_iter().chain(shares).collect()
    };
    let header = ["cores", "tasks", "of tasks", "of core-hours"].map(str::to_owned).to_vec();
    table(std::iter::once(header).chain(classes.iter().map(row)), 1)
}

fn uses(uses: &[(&str, Option<Use>)]) -> Option<String> {
    let row = |&(name, known): &(&str, Option<Use>)| {
        let Use { tasks, median_ratio, over, unused, .. } = known?;
        Some(vec![name.to_owned(), percent(unused), percent(median_ratio), count(over), count(tasks)])
    };
    let header = ["asked for", "not used", "median use", "used more", "known for"].map(str::to_owned).to_vec();
    let rows: Vec<_> = uses.iter().filter_map(row).collect();
    (!rows.is_empty()).then(|| table(std::iter::once(header).chain(rows), 1))
}

/// Blocks of lines, with an empty one between them.
pub fn workload_summary(workload_summary: &WorkloadSummary) -> String {
    let ranges = [
        ("run time", workload_summary.work.map(|work| range(work, duration))),
        ("memory", workload_summary.memory.map(|memory| range(memory, |mib| format!("{} GiB", number(mib / 1024.0))))),
        ("logged wait", workload_summary.logged_wait.map(|wait| range(wait, duration))),
    ];
    let asked = workload_summary.uses;
    let blocks = [
        Some(facts(ranges.into_iter().filter_map(|(name, range)| Some((name, range?))))),
        workload_summary.load.as_ref().map(load),
        (workload_summary.sizes.len() > 1).then(|| sizes(&workload_summary.sizes)),
        uses(&[("cores", asked.cores), ("memory", asked.memory), ("time", asked.time)]),
    ];
    blocks.into_iter().flatten().collect::<Vec<_>>().join("\n")
}
