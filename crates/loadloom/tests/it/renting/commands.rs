//! Renting in `simulate`, `explain`, `size`, `sweep`, `convert` and the report.

use crate::support::Sandbox;

const TYPES: &str = "role,name,count,cores,price_per_hour,rented,boot_time,eviction_mtbf,site,to_site,price_per_gib,carbon_intensity\n\
                     ,own,12,1,0.5,,,,home,,,0=5 1h=7\n,cloud,20,1,1,true,60,,away,,,\n,spot,20,1,0.8,true,60,30d,away,,,\nlink,,,,,,,,home,away,0.1,";

/// Two cores are busy for ten hours, and eight more for one of them.
fn sandbox() -> Sandbox {
    let tasks = format!(
        "id,submit,work\n{}",
        String::from_iter((0..10).map(|n| format!("t{n},{}\n", if n < 2 { "0,10h" } else { "2h,1h" })))
    );
    Sandbox::new()
        .with("types.csv", TYPES)
        .with("tasks.csv", tasks)
        .with("cloud.csv", "name,count,cores,price_per_hour,rented,boot_time\nvm,20,1,3600,true,60")
}

#[test]
fn the_bill_is_listed_by_machine_and_drawn() {
    let sandbox = sandbox();
    let result = sandbox.run("simulate tasks.csv --cluster cloud.csv --by machine --json --check --export out").json();
    let machines = result["machines"].as_array().unwrap();
    assert_eq!(
        (machines.len(), &machines[0]["cost"], &machines[9]["billed_seconds"]),
        (10, &36_060.0.into(), &3660.0.into())
    );
    assert!(
        sandbox.read("out/machines-rented.svg").contains("vm") && sandbox.read("out/the-bill.md").contains("101,400")
    );
    sandbox.run("compare tasks.csv --cluster types.csv --deadline 11h --export all").ok();
    assert!(sandbox.path("all/makespan-against-cost.svg").exists());
}

#[test]
fn explain_tells_the_autoscalers_delay_from_the_boot() {
    let result = sandbox().run("explain tasks.csv --cluster cloud.csv --autoscaler karpenter --task t5 --json").json();
    let waits = Vec::from_iter(
        result["waits"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| (it["cause"].as_str().unwrap(), it["seconds"].as_f64().unwrap())),
    );
    assert_eq!(waits, [("renting", 60.0), ("unrented", 1.0)]);
}

#[test]
fn size_owns_the_base_and_rents_the_peak() {
    let result = sandbox().run("size tasks.csv --cluster types.csv --goal max_wait<5min --json").json();
    let ways = ["owning", "renting", "spot"].map(|way| &result["ways"][way]);
    assert_eq!(ways.map(|way| way["machines"]["own"].as_u64().unwrap()), [10, 2, 2]);
    // Eight leases of 61 minutes, over ten hours.
    let prices = ways.map(|way| way["price_per_hour"].as_f64().unwrap());
    crate::support::assert_close(&prices, &[5.0, 1.0 + 0.8 * 61.0 / 60.0, 1.0 + 0.64 * 61.0 / 60.0]);
    assert_eq!(&result["best"], ways[2]);
}

#[test]
fn a_study_has_the_autoscaler_and_the_deadline_as_axes() {
    let study = "policies = ['fcfs']\nmetrics = ['cost', 'rentals']\n[[workload]]\nfile = 'tasks.csv'\n[[cluster]]\nfile = 'cloud.csv'\n\
                 [replay]\nautoscaler = ['loom', 'slurm']\ndeadline = ['2h', '11h']";
    let sandbox = sandbox().with("study.toml", study);
    sandbox.run("sweep study.toml --out out").ok();
    let runs = sandbox.read("out/runs.csv");
    assert_eq!((runs.lines().count(), runs.matches(",101400,").count() > 1), (5, true), "{runs}");
}

#[test]
fn a_converted_cluster_keeps_its_terms_and_sites() {
    let sandbox = sandbox();
    sandbox.run("convert types.csv -o once.csv").ok();
    sandbox.run("convert once.csv -o twice.csv").ok();
    assert_eq!(sandbox.read("once.csv"), sandbox.read("twice.csv"));
    assert!(["0=5 3600=7", "2592000", "link"].iter().all(|text| sandbox.read("once.csv").contains(text)));
}
