//! Which cluster a dump is replayed on: included files, nodes that are down, and dumps that are not of one whole cluster.

use std::fs;

use crate::support::Sandbox;

fn machines(folder: &Sandbox, file: &str) -> f64 {
    folder.run(&format!("inspect {file} --json")).json()["machines"].as_f64().unwrap()
}

#[test]
fn included_files_are_found_by_pattern_by_cluster_and_beside_a_copy() {
    let conf = "ClusterName=Lab\nNodeName=DEFAULT CPUs=2\ninclude nodes.d/*.conf\nInclude /etc/slurm/%c.conf # ours";
    let folder = Sandbox::new().with("slurm.conf", conf).with("lab.conf", "NodeName=c[1-4]");
    fs::create_dir(folder.path("nodes.d")).unwrap();
    let folder = folder.with("nodes.d/a.conf", "NodeName=a").with("nodes.d/b.conf", "NodeName=b[1-2]");
    assert_eq!(machines(&folder, "slurm.conf"), 7.0);
    assert_eq!(folder.run("inspect slurm.conf --json").json()["cores"], 14.0);
    folder.with("lab.conf", "\nNodeName=c CPUs=many").run("inspect slurm.conf").refused(&["lab.conf:2:", "`CPUs`"]);
}

#[test]
fn a_file_that_includes_itself_or_lacks_a_node_is_refused() {
    Sandbox::new().with("c", "NodeName=a\nInclude c").run("inspect c").refused(&["c:2:", "includes itself"]);
    let lacking = Sandbox::new().with("c", "NodeName=a\nPartitionName=p Nodes=a,b");
    lacking.run("inspect c").refused(&["c:2:", "`b` is not among the nodes"]);
}

#[test]
fn a_sweep_does_not_resume_after_an_included_file_has_changed() {
    let study = "policies = 'fcfs'\nmetrics = ['makespan']\n[[workload]]\nfile = 't'\n[[cluster]]\nfile = 'c'";
    let mut folder = Sandbox::new().with("t", "work\n17\n17").with("c", "Include n").with("s.toml", study);
    for (nodes, makespan) in [("NodeName=a", "34"), ("NodeName=a CPUs=2", "17")] {
        folder = folder.with("n", nodes);
        assert!(folder.run("sweep s.toml").ok().stdout.contains(&format!("{makespan}.0 s")));
    }
}

#[test]
fn a_node_that_is_down_works_only_if_the_dump_or_an_event_says_so() {
    let conf = "NodeName=n1\nNodeName=n2 State=DRAIN\nNodeName=n[3-4]\nDownNodes=n[3-4] Reason=fan";
    let dump = |nodes: &str| {
        let rows: String = (1..=12).map(|id| format!("{id}|2024-05-01T00:00:00|01:00|1|{nodes}\n")).collect();
        format!("JobID|Submit|Elapsed|NCPUS|NodeList\n{rows}")
    };
    // Twelve jobs of a minute on one, two or three nodes.
    for (nodes, flags, makespan) in [("n1", "", 720.0), ("n[2,4]", "", 240.0), ("n1", "--events e", 360.0)] {
        let folder = Sandbox::new().with("c", conf).with("d", dump(nodes)).with("e", "time,machine,event\n0,n4,join");
        let output = folder.run(&format!("simulate d -c c {flags} --check --json"));
        assert!(output.stderr.contains("down or drained, and left out"), "{output:?}");
        assert_eq!(output.json()["makespan"], makespan, "{nodes} {flags}");
    }
    let folder = Sandbox::new().with("c", conf);
    folder.run("convert c -o table").ok();
    assert_eq!([machines(&folder, "c"), machines(&folder, "table")], [4.0, 1.0]);
}

#[test]
fn a_job_that_ran_shows_that_the_only_nodes_which_hold_it_worked() {
    let conf =
        "NodeName=n[1-2]\nNodeName=g1,n3 State=DRAIN\nPartitionName=cpu Nodes=n[1-3]\nPartitionName=gpu Nodes=g1";
    let dump = "JobID|Partition|Submit|Elapsed|NCPUS\n1|cpu|1714557600|01:00|2\n2|gpu|1714557600|01:00|1";
    let output = Sandbox::new().with("c", conf).with("d", dump).run("simulate d -c c --json");
    assert!(output.stderr.contains("the node `n3` is down"), "{output:?}");
    assert_eq!(output.json()["tasks"]["finished"], 2);
}

#[test]
fn one_id_for_two_users_at_once_is_of_two_clusters_and_for_one_user_a_requeue() {
    let dump =
        "JobID|User|State|Submit|Elapsed|NCPUS\n7|a|REQUEUED|1714557600|10:00|1\n7|a|COMPLETED|1714557600|20:00|1";
    assert_eq!(Sandbox::new().with("d", dump).run("inspect d --json").json()["total_work"], 1800.0);
    let two = "JobID|User|Submit|Elapsed|NCPUS\n7|a|1714557600|10:00|1\n7|b|1714557700|10:00|1";
    Sandbox::new().with("d", two).run("simulate d").refused(&["d:3:", "several clusters"]);
}

#[test]
fn a_dump_of_several_clusters_is_described_and_not_replayed() {
    let two = "Cluster|JobID|Submit|Elapsed|NCPUS\na|1|2024-03-01T00:00:00|01:00|4\nb|1|2024-03-01T00:00:00|02:00|8";
    let folder = Sandbox::new().with("d", two).with("s.toml", "[[workload]]\nfile = 'd'");
    assert_eq!(folder.run("inspect d --json").json()["tasks"], 2);
    for command in ["simulate d", "compare d", "explain d", "convert d", "sweep s.toml"] {
        folder.run(command).refused(&["d:3:", "several clusters", "--clusters"]);
    }
}

#[test]
fn a_dump_that_is_only_a_part_of_its_cluster_gets_no_advice() {
    // One user's jobs, which waited two days each for a cluster that they leave empty.
    let rows: String = (1..=9)
        .map(|day| format!("{day}|2024-05-0{day}T00:00:00|2024-05-{:02}T00:00:00|01:00:00|4\n", day + 2))
        .collect();
    let folder = Sandbox::new()
        .with("d", format!("JobID|Submit|Start|Elapsed|NCPUS\n{rows}"))
        .with("c", "NodeName=n[1-9] CPUs=64");
    assert!(folder.run("compare d --json").json()["best"].is_null());
    let comparison = folder.run("compare d -c c --json --report r").json();
    assert!(["best", "slurm", "baseline"].iter().all(|key| comparison[key].is_null()), "{comparison}");
    for text in [comparison["advice"].as_str().unwrap(), &folder.read("r")] {
        assert!(text.contains("only a part of what its cluster ran") && !text.contains("PriorityType"));
    }
}
