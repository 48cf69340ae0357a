//! Runs every paper's experiments in full. The verdicts are those that docs/papers.md reports.

use crate::support::Sandbox;

const HOLDS: &str = "holds";
const IN_PART: &str = "holds only when";
const FAILS: &str = "does not hold";

/// A verdict, and the text of its claim.
type Judged<'a> = (&'a str, &'a str);

struct Expected<'a> {
    papers: &'a [Judged<'a>],
    ours: &'a [Judged<'a>],
    /// The policies that beat the paper's, study by study.
    beaten_by: &'a [&'a str],
    /// The exported files whose names have a number.
    figures: Vec<String>,
}

fn figures(numbers: impl IntoIterator<Item = u32>, others: &[&str]) -> Vec<String> {
    let charts = numbers.into_iter().map(|number| format!("figure-{number:02}.svg"));
    charts.chain(others.iter().map(|&name| name.to_owned())).collect()
}

#[track_caller]
fn assert_reproduces(paper: &str, mut expected: Expected<'_>) {
    let sandbox = Sandbox::new();
    let results = sandbox.run(&format!("reproduce {paper} --json --export out")).json();
    let all = |key| results["studies"].as_array().unwrap().iter().flat_map(move |it| it[key].as_array().unwrap());
    for (is_ours, claims) in [(false, expected.papers), (true, expected.ours)] {
        let own = all("claims").filter(|claim| claim["ours"] == is_ours);
        let judged = own.map(|claim| (claim["verdict"].as_str().unwrap(), claim["text"].as_str().unwrap()));
        assert_eq!(Vec::from_iter(judged), claims);
    }
    assert_eq!(Vec::from_iter(all("beaten_by").map(|it| it["policy"].as_str().unwrap())), expected.beaten_by);

    let names =
        std::fs::read_dir(sandbox.path("out")).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let mut numbered = Vec::from_iter(names.filter(|name| name.contains(char::is_numeric)));
    numbered.sort();
    expected.figures.sort();
    assert_eq!(numbered, expected.figures);
}

#[test]
fn the_hybrid_paper_has_its_verdicts() {
    let expected = Expected {
        papers: &[
            (HOLDS, "With no more tasks than VMs, space and time sharing give the same result"),
            (HOLDS, "With more tasks than VMs, space sharing completes tasks sooner"),
            (HOLDS, "Scheduling by dependencies ends sooner than either plain policy"),
            (HOLDS, "With dependencies and deadlines, the hybrid scheme ends sooner than either plain policy"),
            (HOLDS, "The hybrid scheme misses fewer deadlines than either plain policy"),
            (IN_PART, "Considering dependencies and deadlines raises utilisation"),
        ],
        ours: &[
            (FAILS, "With more tasks than VMs, space sharing ends the whole batch sooner"),
            (IN_PART, "The hybrid scheme ends sooner than one queue that takes the fastest free VM"),
            (IN_PART, "The hybrid scheme is within 5% of HEFT"),
            (FAILS, "Choosing the VM by deadline is what lowers the misses"),
        ],
        beaten_by: &["round-robin", "fcfs", "heft", "edf"],
        figures: figures(2..=5, &["figure-02b.svg"]),
    };
    assert_reproduces("hybrid", expected);
}

#[test]
fn the_mipsm_paper_has_its_verdicts() {
    let expected = Expected {
        papers: &[
            (HOLDS, "MIPSM responds sooner than least connections"),
            (HOLDS, "MIPSM responds sooner than Min-Min"),
            (IN_PART, "Min-Min responds sooner than least connections"),
            (IN_PART, "The response rises with the arrival rate, from 40 to 90 tasks a second"),
            (HOLDS, "MIPSM misses fewer deadlines than least connections"),
            (IN_PART, "MIPSM misses fewer deadlines than Min-Min"),
            (HOLDS, "MIPSM misses under 8% of the deadlines, with the paper's number of tasks"),
            (IN_PART, "Misses rise with the arrival rate, from 40 to 90 tasks a second"),
            (HOLDS, "MIPSM spreads the load more evenly than least connections"),
            (HOLDS, "MIPSM spreads the load more evenly than Min-Min"),
            (HOLDS, "Min-Min balances worst"),
            (FAILS, "MIPSM chooses VMs more evenly than least connections"),
            (HOLDS, "MIPSM chooses VMs more evenly than Min-Min"),
            (IN_PART, "MIPSM responds sooner than FCFS"),
            (FAILS, "At high load MIPSM responds sooner than first fit"),
            (HOLDS, "At high load MIPSM responds sooner than least connections"),
            (FAILS, "At high load MIPSM responds sooner than Min-Min"),
            (HOLDS, "Classifying by k-means is worse"),
        ],
        ours: &[],
        beaten_by: &["least-connections", "fcfs", "first-fit", "min-min"],
        figures: figures(3..=19, &[]),
    };
    assert_reproduces("mipsm", expected);
}

#[test]
fn the_kmeans_paper_has_its_verdicts() {
    let expected = Expected {
        papers: &[
            (FAILS, "The k-means scheduler uses less energy: 2.25% in the measured rows of Table 2"),
            (FAILS, "On 10,000 machines for 30 days, the k-means scheduler saves 8.5%"),
            (HOLDS, "The k-means scheduler keeps the delay minimal: a mean wait under a minute"),
            (HOLDS, "Turning idle machines off saves more"),
            (HOLDS, "Retraining on measured use saves energy"),
        ],
        ours: &[
            (IN_PART, "Where idle machines go off, the k-means scheduler saves 8.5%"),
            (HOLDS, "Turning idle machines off saves 30% under first fit"),
            (IN_PART, "On machines of unequal efficiency, the k-means scheduler saves 8.5%"),
            (HOLDS, "On machines of unequal efficiency, the k-means scheduler saves 1%"),
            (IN_PART, "After 1,500 tasks, retraining has saved 8.5%"),
        ],
        beaten_by: &["first-fit", "first fit under the cap", "first-fit"],
        figures: figures(5..=6, &["table-02.md", "table-02.tex"]),
    };
    assert_reproduces("kmeans", expected);
}

/// Its two claims about the wall clock are in `timings.json`, and not judged here.
#[test]
fn the_hierarchy_paper_has_its_verdicts() {
    let expected = Expected {
        papers: &[
            (HOLDS, "GA and SA find nearly the makespan of brute force"),
            (HOLDS, "With 9 servers, GA and SA evaluate far fewer patterns than brute force"),
            (HOLDS, "On many servers, the makespans of GA and SA differ little"),
            (HOLDS, "SA evaluates about 40% fewer patterns than GA"),
            (IN_PART, "Two layers always end sooner than one"),
            (HOLDS, "The makespan grows as the servers' speeds spread"),
            (IN_PART, "Two layers end sooner than one, however the task sizes spread"),
            (IN_PART, "The makespan grows with the spread of task sizes"),
            (HOLDS, "With two jobs, two layers end sooner than one"),
            (HOLDS, "The makespan rises with the delay of the second job"),
        ],
        ours: &[
            (IN_PART, "On few equal servers, the best two-layer structure is no worse than one layer"),
            (HOLDS, "Sorting the servers by speed does at least as well as the GA"),
            (HOLDS, "Max-Min at both levels ends sooner than round robin under any pattern found"),
            (HOLDS, "Rewiring for the second job is no worse than keeping the first pattern"),
        ],
        beaten_by: &["round-robin", "round-robin", "max-min"],
        figures: figures(5..=11, &[]),
    };
    assert_reproduces("hierarchy", expected);
}

#[test]
fn the_consolidation_paper_has_its_verdicts() {
    let expected = Expected {
        papers: &[
            (IN_PART, "Choosing the VM of least memory harms service less than the other selectors do"),
            (FAILS, "Plain regression needs less energy than robust regression"),
            (HOLDS, "Consolidation needs less than half the energy of a placement that stays"),
            (HOLDS, "Where waking looks free, regression needs less energy than a fixed or an adaptive threshold"),
            (IN_PART, "Where waking is paid for, regression needs less energy than a fixed or an adaptive threshold"),
            (FAILS, "Where waking looks free, regression harms service less than those thresholds"),
            (HOLDS, "Where waking is paid for, regression harms service less than those thresholds"),
        ],
        ours: &[
            (FAILS, "loom needs less energy than lr-mmt"),
            (HOLDS, "loom makes less than a quarter of the migrations of lr-mmt"),
            (HOLDS, "Taking waking to be free costs at least a fifth more energy"),
            (HOLDS, "Deleting idle VMs hides at least a tenth of the energy"),
            (
                FAILS,
                "Within the hosts' memory too, consolidation needs less than half the energy of a placement that stays",
            ),
        ],
        beaten_by: &[],
        figures: Vec::new(),
    };
    assert_reproduces("consolidation", expected);
}
