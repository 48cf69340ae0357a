//! Real Slurm as sites have it: busy, and with limits, partitions and reservations.

use super::cluster::{Cluster, Reconfigured};
use super::{Controller, attempts, failed, latest, lines, status_of, take_ran, until, with_tasks};

#[test]
fn behind_a_backlog_a_task_joins_the_queue_shows_why_it_waits_and_keeps_its_place() {
    let Some(slurm) = Cluster::take() else { return };
    let backlog = || slurm.ask("sbatch --parsable -D / -o /dev/null -a 1-20 --wrap 'sleep 600'");
    let earlier = backlog();
    until("the cluster is full", || slurm.ask("squeue -h -t R").lines().count() == 9);
    let folder = with_tasks("id,cores,command\nwide,4,echo $SLURM_JOB_ID >>ran");
    let controller = slurm.start(&folder, "");
    until("Slurm's reason is shown", || status_of(&folder, "wide")["reason"] == "Priority");
    let job = slurm.ask("squeue -h -n wide -o %i");
    // The job outlasts its controller too.
    drop(controller);
    let controller = slurm.start(&folder, "");
    backlog();
    slurm.ask(&format!("scancel {earlier}"));
    controller.end().ok();
    assert_eq!(lines(&folder, "ran"), [job]);
}

#[test]
fn tasks_go_to_their_own_partitions_and_one_that_can_never_start_fails() {
    let Some(slurm) = Cluster::take() else { return };
    slurm.ask("scontrol create partition=side nodes=n2 maxtime=2");
    let tell = "echo $LOADLOOM_TASK $SLURM_JOB_PARTITION >>ran";
    let folder = with_tasks(format!(
        "id,partition,time_limit,command\nplain,,,{tell}\nnamed,main,,{tell}\nlong,side,1h,{tell}\neither,side main,1h,{tell}"
    ));
    let mut command = slurm.command(&folder, "");
    command.env("SBATCH_PARTITION", "side");
    failed(&Controller::start(&folder, command).end());
    assert_eq!(take_ran(&folder), ["either main", "named main", "plain side"]);
    assert_eq!(latest(&folder)["long"]["reason"], "Slurm can never start its job: PartitionTimeLimit");
    assert_eq!((attempts(&folder).len(), slurm.ask("squeue -h")), (4, String::new()));
}

#[test]
fn tasks_run_in_the_reservation_that_the_environment_names() {
    let Some(slurm) = Cluster::take() else { return };
    slurm.ask("scontrol create reservation reservation=ours start=now duration=5 users=$(id -un) nodes=n2");
    let folder = with_tasks("echo $SLURM_JOB_RESERVATION $LOADLOOM_MACHINE >>ran\n".repeat(12));
    let mut command = slurm.command(&folder, "");
    command.env("SBATCH_RESERVATION", "ours");
    Controller::start(&folder, command).end().ok();
    assert_eq!(lines(&folder, "ran"), ["ours n2"; 12]);
    assert!(attempts(&folder).iter().all(|attempt| attempt["machines"][0] == "n2"));
}

#[test]
fn slurms_default_memory_and_its_limits_lose_no_task() {
    let Some(slurm) = Cluster::take() else { return };
    let _changed = Reconfigured::new(&slurm, |conf| {
        conf.replace("DefMemPerCPU=100", "AccountingStorageEnforce=limits")
            .replace("RealMemory=8000", "RealMemory=8000 MemSpecLimit=3000")
    });
    let association =
        "sacctmgr -i add account lab; sacctmgr -i add user $(id -un) account=lab; sacctmgr -i modify account lab";
    slurm.ask(&format!("{association} set GrpSubmitJobs=3"));

    // Each waits for all the others, so they can only end if none has its node's whole memory.
    let meet = "echo x >>ran; while [ $(wc -l <ran) != 9 ] && [ -e tasks ]; do sleep 0.1; done\n";
    let folder = with_tasks(meet.repeat(9));
    let own = slurm.ask("sacctmgr -nP list user $(id -un) format=DefaultAccount");
    slurm.start(&folder, &format!("--account {own}")).end().ok();

    let folder = with_tasks("id,memory,command\nfits,5000,true\nlarge,5001,true");
    let counts = &failed(&slurm.start(&folder, "").end())["tasks"];
    assert!(counts["finished"] == 1 && counts["rejected"] == 1, "{counts}");

    let tasks: String = (0..30).map(|task| format!("{},sleep 0.1\n", 10 + task % 2)).collect();
    let folder = with_tasks(format!("memory,command\n{tasks}"));
    let output = slurm.start(&folder, "--account lab").end();
    assert!(output.stderr.contains("GrpSubmitJobs"), "{output:?}");
    assert_eq!((&output.json()["tasks"]["finished"], attempts(&folder).len()), (&30.into(), 30));
}
