//! What the commands say in a terminal, and which policy `compare` picks.

use loadloom_study::{Comparison, Metric, Metrics};
use proptest::prelude::*;

use crate::properties::config;
use crate::support::Sandbox;

/// A log of 300 jobs on 8 cores, by three users.
pub(crate) fn log() -> String {
    let job = |n: usize| {
        let (work, cores) = (20 + n * 37 % 400, 1 + n * 5 % 8);
        format!(
            "{n} {} {} {work} {cores} -1 -1 {cores} {} -1 1 {} 1 1 1 1 -1 -1\n",
            n * 130,
            n % 7 * 60,
            2 * work,
            1 + n % 3
        )
    };
    "; MaxProcs: 8\n".to_owned() + &String::from_iter((1..=300).map(job))
}

#[test]
fn the_answer_comes_first_and_no_line_is_too_wide() {
    let name = "a-rather-long-name-".repeat(7);
    let tasks = format!("id,work,after,user\n{name}1,10,,{name}\n{name}2,20,{name}1,b\nc,5,,b\n");
    let machines = format!("name,cores,idle_watts,peak_watts,price_per_hour\n{name},1,50,100,1\nn,1,50,100,2\n");
    let study = "seeds = 3\npolicies = ['fcfs', 'multifactor:age=10000,size=1000000,relative_to_time=true']\n\
                 metrics = ['makespan', 'mean_wait', 'p95_wait', 'mean_bounded_slowdown', 'utilisation', 'p99_response']\n\
                 [[workload]]\ncount = [20, 40]\n";
    let sandbox = Sandbox::new()
        .with("offer.csv", "name,count,cores,price_per_hour\nsmall,4,1,1\n")
        .with("log.swf", log())
        .with("tasks.csv", tasks)
        .with("machines.csv", machines)
        .with("study.toml", study);
    for (command, opening) in [
        ("compare log.swf --by user", "Pick "),
        ("compare tasks.csv -c machines.csv --by user", "Pick "),
        ("simulate tasks.csv -c machines.csv --by machine,task,user", "Under loom, 3 tasks finished"),
        ("explain tasks.csv -c machines.csv", "The makespan of"),
        ("size tasks.csv -c offer.csv -g makespan<1h", "Buy "),
        ("sweep study.toml", "The best makespan"),
        ("inspect log.swf", ""),
        ("policies", ""),
        ("policies slurm", ""),
    ] {
        let text = sandbox.run(command).ok().stdout;
        assert!(text.lines().all(|line| line.chars().count() <= 100), "{command}:\n{text}");
        let answer = text.split("\n\n").nth(1).unwrap_or_default();
        assert!(answer.starts_with(opening), "{command}:\n{text}");
        assert!(opening.is_empty() || answer.split(". ").count() <= 3, "{command}:\n{text}");
    }
}

#[test]
fn like_schedules_share_a_row_and_like_columns_are_left_out() {
    // On one core, fcfs and easy run 100, 20, 10, and sjf runs 10, 20, 100.
    let sandbox = Sandbox::new().with("tasks.csv", "work\n100\n20\n10\n").with("m.csv", "name,cores\nm,1\n");
    let command = "compare tasks.csv -c m.csv -p fcfs -p sjf -p easy --objective mean_wait";
    let text = sandbox.run(command).ok().stdout;
    let table = Vec::from_iter(text.split("\n\n").nth(2).unwrap().lines());
    let wanted = [
        "# policy     mean wait slowdown max wait response",
        "1 sjf           13.3 s     1.27   30.0 s   56.7 s",
        "2 fcfs, easy    73.3 s     6.67 2.00 min    117 s",
        "The same under every policy: use 100%, makespan 2.17 min.",
    ];
    assert_eq!(table, wanted);
    assert_eq!(sandbox.run(&format!("{command} --json")).json()["results"][2]["makespan"], 130.0);
}

#[test]
fn a_tuning_has_a_label_and_policies_that_only_place_are_not_run_on_one_pool() {
    let sandbox = Sandbox::new().with("log.swf", log()).with("m.csv", "name,count,cores\nm,2,8\n");
    let names = |command: &str| {
        let results = sandbox.run(&format!("{command} --json")).json()["results"].take();
        Vec::from_iter(results.as_array().unwrap().iter().map(|run| run["policy"].as_str().unwrap().to_owned()))
    };
    let (on_pool, on_two) = (names("compare log.swf"), names("compare log.swf -c m.csv"));
    for name in ["best-fit", "round-robin", "least-connections", "random"].map(str::to_owned) {
        assert!(!on_pool.contains(&name) && on_two.contains(&name), "{name}");
    }
    let text = sandbox.run("compare log.swf").ok().stdout;
    let longest = on_pool.iter().max_by_key(|name| name.len()).unwrap();
    assert!(
        longest.len() > 50 && text.matches(longest).count() == 1 && text.contains("multifactor (tuning 2)"),
        "{text}"
    );
}

#[test]
fn size_says_when_the_log_waited_far_longer_than_its_replay() {
    // No job waits in a replay, and the log has a minute for each.
    let jobs = String::from_iter((1..5).map(|n| format!("{n} {n}000 60 10 1 -1 -1 1 20 -1 1 1 1 1 1 1 -1 -1\n")));
    let said =
        |jobs: String| Sandbox::new().with("log.swf", format!("; MaxProcs: 2\n{jobs}")).run("size log.swf").prose();
    assert!(said(jobs.clone()).contains("really waited 60.0 s on average, and in this replay under loom only 0 s"));
    assert!(!said(jobs.replace(" 60 ", " 0 ")).contains("really waited"));
}

#[test]
fn a_title_does_not_tell_where_the_file_lies() {
    let sandbox = Sandbox::new().with("log.swf", log());
    let path = sandbox.path("log.swf");
    sandbox.run(&format!("compare {} -p easy -p fcfs --report out.html", path.display())).ok();
    let page = sandbox.read("out.html");
    assert!(page.contains("<h1>log.swf: 300 tasks") && !page.contains(path.parent().unwrap().to_str().unwrap()));
}

/// Runs with these slowdowns and longest waits, named `p0`, `p1` and so on.
fn ranked(figures: &[(f64, f64)]) -> Comparison {
    let run = |(nth, &(slowdown, wait)): (usize, &(f64, f64))| {
        let mut run = Metrics::default();
        (run.policy, run.tasks.finished) = (format!("p{nth}"), 1);
        (run.mean_bounded_slowdown, run.max_wait) = (Some(slowdown), Some(wait));
        run
    };
    Comparison::rank(&Metric::SLOWDOWN, figures.iter().enumerate().map(run).collect(), Vec::new())
}

#[test]
fn the_advice_names_the_trade_off() {
    let said = |figures: &[(f64, f64)]| loadloom_report::verdict(&ranked(figures));
    assert_eq!(
        said(&[(40.0, 90.0), (43.0, 30.0)]),
        "Pick p1: its mean bounded slowdown is 43.0, and no task waits over 30.0 s. The best mean bounded slowdown is that \
         of p0, 40.0, but under it a task waits 90.0 s."
    );
    let far = said(&[(40.0, 90.0), (50.0, 30.0)]);
    assert!(far.starts_with("Pick p0") && far.contains("is 90.0 s, 3.00 times that under p1"), "{far}");
    let tied = said(&[(40.0, 90.0), (40.0, 30.0)]);
    assert!(tied.starts_with("Pick p1: ") && tied.contains("Under p0, some task waits 90.0 s"), "{tied}");
}

proptest! {
    #![proptest_config(config(500))]

    #[test]
    fn no_policy_close_to_the_pick_has_under_half_its_longest_wait(figures in prop::collection::vec((10.0..14.0, 0.0..100.0), 1..9)) {
        let comparison = ranked(&figures);
        let pick = comparison.pick().unwrap();
        let (slowdown, longest) = (pick.mean_bounded_slowdown.unwrap(), pick.max_wait.unwrap());
        prop_assert!(!figures.iter().any(|&(own, wait)| own <= 1.09 * slowdown && 2.0 * wait < longest));
        let opening = format!("Pick {}", pick.policy);
        prop_assert!(figures.len() == 1 || loadloom_report::verdict(&comparison).starts_with(&opening));
    }
}
