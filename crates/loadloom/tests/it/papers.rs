//! Runs every paper's experiments in full. The verdicts are those that docs/papers.md reports.

use crate::support::Sandbox;

const HOLDS: &str = "holds";
const IN_PART: &str = "holds only when";
const FAILS: &str = "does not hold";

/// `expected` has the verdict and the text of each claim, up to any remark in brackets.
#[track_caller]
fn assert_verdicts(paper: &str, expected: &[(&str, &str)]) {
    let results = Sandbox::new().run(&format!("reproduce {paper} --json")).json();
    let claims = results["studies"].as_array().unwrap().iter().flat_map(|study| study["claims"].as_array().unwrap());
    let judged = claims.map(|claim| [&claim["verdict"], &claim["text"]].map(|text| text.as_str().unwrap()));
    assert_eq!(Vec::from_iter(judged.map(|[verdict, text]| (verdict, text.split(" (").next().unwrap()))), expected);
}

#[test]
fn the_hybrid_paper_has_its_verdicts() {
    assert_verdicts(
        "hybrid",
        &[
            (HOLDS, "With no more tasks than VMs, space and time sharing give the same result"),
            (HOLDS, "With more tasks than VMs, space sharing completes tasks sooner"),
            (FAILS, "With more tasks than VMs, space sharing ends the whole batch sooner"),
            (HOLDS, "Scheduling by dependencies ends sooner than either plain policy"),
            (IN_PART, "It also ends sooner than one queue that takes the fastest free VM"),
            (IN_PART, "It is within 5% of HEFT"),
            (HOLDS, "With dependencies and deadlines, the hybrid scheme ends sooner than either plain policy"),
            (HOLDS, "It misses fewer deadlines than they do"),
            (FAILS, "Choosing the VM by deadline is what lowers the misses"),
            (IN_PART, "Considering dependencies and deadlines raises utilisation"),
        ],
    );
}

#[test]
fn the_mipsm_paper_has_its_verdicts() {
    assert_verdicts(
        "mipsm",
        &[
            (HOLDS, "MIPSM responds sooner than least connections"),
            (HOLDS, "MIPSM responds sooner than Min-Min"),
            (IN_PART, "Min-Min responds sooner than least connections"),
            (HOLDS, "MIPSM spreads the load more evenly than least connections"),
            (HOLDS, "It does so more evenly than Min-Min"),
            (HOLDS, "Min-Min balances worst"),
            (FAILS, "MIPSM chooses VMs more evenly than least connections"),
            (HOLDS, "It does so more evenly than Min-Min"),
            (HOLDS, "MIPSM misses fewer deadlines than least connections"),
            (IN_PART, "It misses fewer than Min-Min"),
            (HOLDS, "It misses under 8% of them"),
            (IN_PART, "MIPSM responds sooner than FCFS"),
            (FAILS, "At high load it responds sooner than first fit"),
            (HOLDS, "At high load it responds sooner than least connections"),
            (FAILS, "At high load it responds sooner than Min-Min"),
            (FAILS, "Classifying by k-means is worse"),
        ],
    );
}

#[test]
fn the_kmeans_paper_has_its_verdicts() {
    assert_verdicts(
        "kmeans",
        &[
            (IN_PART, "The k-means scheduler saves 8.5% of the energy"),
            (IN_PART, "It saves some energy"),
            (HOLDS, "It keeps the delay minimal: a mean wait under a minute"),
            (HOLDS, "Turning idle machines off saves 30%"),
            (IN_PART, "The k-means scheduler saves 8.5% of the energy"),
            (HOLDS, "It saves some energy"),
            (HOLDS, "Retraining on measured use saves energy"),
            (IN_PART, "With enough training it saves 8.5%"),
        ],
    );
}

#[test]
fn the_hierarchy_paper_has_its_verdicts() {
    assert_verdicts(
        "hierarchy",
        &[
            (HOLDS, "GA and SA find nearly the makespan of brute force"),
            (HOLDS, "With 9 servers, GA and SA evaluate far fewer patterns than brute force"),
            (IN_PART, "On few equal servers, the best two-layer structure is no worse than one layer"),
            (HOLDS, "On many servers, the makespans of GA and SA differ little"),
            (HOLDS, "SA evaluates about 40% fewer patterns than GA"),
            (IN_PART, "Two layers always end sooner than one"),
            (HOLDS, "The makespan grows as the servers' speeds spread"),
            (HOLDS, "Sorting the servers by speed does at least as well as the GA"),
            (HOLDS, "Max-Min at both levels ends sooner than round robin under any pattern found"),
            (IN_PART, "Two layers end sooner than one, however the task sizes spread"),
            (IN_PART, "The makespan grows with the spread of task sizes"),
            (HOLDS, "With two jobs, two layers end sooner than one"),
            (HOLDS, "The makespan rises with the delay of the second job"),
            (HOLDS, "Rewiring for the second job is no worse than keeping the first pattern"),
        ],
    );
}
