//! `collect` on the real test cluster.

use std::os::unix::fs::MetadataExt;

use super::cluster::{Cluster, Reconfigured};
use super::until;
use crate::support::{Sandbox, finish};

const FILES: [&str; 6] =
    ["cluster.txt", "jobs.csv", "queue.csv", "associations.csv", "reservations.csv", "outages.csv"];

#[test]
fn a_folder_has_the_clusters_state_and_replays_alike_without_its_names() {
    let Some(slurm) = Cluster::take() else { return };
    let weights = "PriorityType=priority/multifactor\nPriorityWeightJobSize=1000\nPriorityWeightTRES=cpu=700,mem=300";
    let _changed = Reconfigured::new(&slurm, |conf| conf + weights);
    let since = slurm.ask("sleep 1; date -u +%FT%T");
    slurm.ask("scontrol create reservation=ours users=root nodes=n2 starttime=now+1hour duration=5");
    slurm.ask("scontrol update node=n1 state=drain reason=secret");
    let submit = |options| slurm.ask(&format!("sbatch --parsable -D / -o /dev/null -t 5 -J '=secret|,' {options}"));
    let ended = submit("-c 4 --wrap 'srun sleep 2'");
    let running = slurm.compete("-c 4 -t 5");
    let pending = submit("-c 4 --mem 1G --wrap true");
    let states = format!("sleep 1; sacct -nXP -o State -j {ended},{running}");
    until("the jobs are accounted for", || slurm.ask(&states) == "COMPLETED\nRUNNING");

    let folder = Sandbox::new();
    let collect =
        |options| finish(&mut slurm.aimed(folder.command(&format!("collect --since {since} {options}"))), b"");
    collect("-o plain --slice 1s").ok();
    collect("-o shared --anonymise").ok();
    assert_eq!(folder.path("plain").metadata().unwrap().mode() & 0o777, 0o700);
    collect("-o plain").refused(&["there already"]);
    assert!(
        folder.read("plain/reservations.csv").contains("ours,") && folder.read("plain/outages.csv").contains("n1,")
    );
    for text in FILES.map(|file| folder.read(&format!("shared/{file}"))) {
        let mut words = text.split(|c: char| !c.is_alphanumeric());
        assert!(!words.any(|word| ["secret", "ours", "main", "n1", "n3", "test", "tmp"].contains(&word)), "{text}");
    }
    let priority: u64 = slurm.ask(&format!("sprio -h -j {pending} -o %Y")).parse().unwrap();
    let answers = ["plain", "shared"].map(|name| {
        assert_eq!(folder.run(&format!("inspect {name} --json")).json()["queue"][0]["priority"], priority);
        let got = folder.run(&format!("simulate {name} -p slurm --check --json")).json();
        (got["tasks"]["finished"].clone(), got["mean_wait"].clone())
    });
    assert!(answers[0] == answers[1] && answers[0].0 == 2, "{answers:?}");
}

#[test]
fn without_slurm_nothing_is_written() {
    let folder = Sandbox::new();
    finish(folder.command("collect -o month").env("PATH", ""), b"").refused(&["scontrol", "login node"]);
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 0);
}
