//! Replaying what the real test cluster has logged, on the nodes that it reports.

use serde_json::json;

use super::cluster::{Cluster, Reconfigured};
use super::{DIAMOND, latest, until, with_tasks};
use crate::guides::{record, shell};
use crate::logs::slurm_files::tasks_of;
use crate::support::{Sandbox, finish, project};

#[test]
fn a_dump_taken_after_a_run_replays_with_its_tasks_cores_and_memory() {
    let Some(slurm) = Cluster::take() else { return };
    // Slurm counts whole seconds, and a job of none is no task.
    let folder = with_tasks(DIAMOND.replace("echo $LOADLOOM_MACHINE", "sleep 1.1"));
    slurm.start(&folder, "").end().ok();
    let ours =
        latest(&folder).into_values().map(|attempt| format!("{},1,50,main", attempt["slurm_job"].as_str().unwrap()));
    let mut expected: Vec<String> = ours.collect();
    let submit = |options: &str| {
        slurm.ask(&format!("sbatch --parsable -D / -o /dev/null -t 5 {options} --wrap 'srun sleep 1.1'"))
    };
    let wide = submit("-N 3 -n 9 --mem-per-cpu 200 -J 'a|b'");
    let array = submit("-a 1-2 -c 2 --mem 1G");
    let held = submit("--hold");
    expected.extend([
        format!("{wide},9,1800,main"),
        format!("{array}_1,2,1024,main"),
        format!("{array}_2,2,1024,main"),
    ]);
    expected.sort();
    let ids: Vec<&str> = expected.iter().flat_map(|row| row.split([',', '_']).next()).chain([held.as_str()]).collect();
    let sacct = format!("sacct -j {}", ids.join(","));
    until("the jobs are accounted for", || {
        slurm.ask(&format!("{sacct} -nXP -o State")).matches("COMPLETED").count() == 8
    });

    // The JSON of Slurm 22.05 has all jobs, whatever is asked for, and so has the log of completed ones.
    let json = slurm.ask(&format!("{sacct} --json"));
    let completed = slurm.ask("cat \"$LOADLOOM_TEST_SLURM/jobcomp.txt\"");
    for whole in [json, completed] {
        let mut got = tasks_of(&whole, "id,cores,memory,partition");
        got.retain(|row| row.split([',', '_']).next().is_some_and(|id| ids.contains(&id)));
        got.sort();
        assert_eq!(got, expected);
    }
    let columns = "JobName,JobID,Partition,Submit,Start,End,NNodes,NCPUS,ReqMem";
    for options in ["--parsable2 -o ALL", &format!("--parsable -o {columns}"), &format!("-o {columns}")] {
        let dump = slurm.ask(&format!("{sacct} {options}"));
        let mut got = tasks_of(&dump, "id,cores,memory,partition");
        got.sort();
        assert_eq!(got, expected, "{dump}");
        for nodes in [
            "scontrol show nodes",
            "scontrol -o show nodes",
            "cat \"$SLURM_CONF\"",
            "sinfo --json",
            "sinfo -Nl",
            "sinfo -N -o %all",
            "sinfo -N -o '%N|%R|%c|%m|%G|%f|%l|%T'",
            "sinfo -e -O Partition,NodeList,Nodes,CPUs,Memory,Gres",
        ] {
            let folder = Sandbox::new().with("dump", &dump).with("nodes", slurm.ask(nodes));
            let got = folder.run("inspect nodes --json").json();
            let figures = (&got["machines"], &got["cores"], &got["memory"], &got["partitions"]);
            assert_eq!(figures, (&json!(3), &json!(9.0), &json!(14_000.0), &json!({"main": 3})), "{nodes}");
            let got = folder.run("simulate dump --cluster nodes -p multifactor --check --json").json();
            assert_eq!(got["tasks"], json!({"finished": 8, "failed": 0, "rejected": 0, "skipped": 1}), "{nodes}");
        }
    }

    let guide = std::fs::read_to_string(project("docs/slurm.md")).unwrap();
    let blocks = guide.split("```sh\n").skip(1).flat_map(|rest| rest.split("```").next());
    let of_dump = ["3 machines with 9 cores", "as logged", "multifactor:age=0,fairshare=0,size=0", "loadloom tune"];
    let said: [&[&str]; 4] =
        [&["The baseline is slurm", "How near"], &["bf_window=4320", "slurm-folder"], &of_dump, &of_dump];
    for (block, said) in blocks.zip(said) {
        let text = finish(&mut slurm.aimed(shell(&folder, &format!("set -e\n{block}"))), b"").ok().stdout;
        assert!(said.iter().all(|words| text.contains(words)), "{text}");
        block.replace("\\\n", " ").lines().for_each(|line| record("ran", line));
    }
}

#[test]
fn slurm_takes_the_advised_settings_and_orders_its_queue_as_the_replay_does() {
    let Some(slurm) = Cluster::take() else { return };
    // As nodes, cores and minutes. No two fit together, so they start in the order of their priorities.
    let jobs = [(2, 6, 4), (3, 9, 50), (2, 5, 10), (3, 7, 2)];
    let row = |(nth, (_, cores, minutes))| format!("{nth},1,0,any,{cores},{minutes}min\n");
    let tasks = "id,work,logged_wait,nodes,cores,estimate\n".to_owned()
        + &jobs.into_iter().enumerate().map(row).collect::<String>();
    for size in ["", ",favor_small=true", ",relative_to_time=true"] {
        let spec = format!("multifactor:age=0,fairshare=0,size=1000000{size}");
        let folder = Sandbox::new().with("tasks", &tasks);
        let pool = loadloom_core::Cluster::uniform("pool", 1, loadloom_core::MachineSpec::with_cores(9.0)).unwrap();
        let settings = loadloom_policies::slurm_settings(&spec.parse().unwrap(), &pool, 0.0).unwrap();
        let _changed = Reconfigured::new(&slurm, |conf| conf + &settings.join("\n"));
        let folder = folder.with("nodes", slurm.ask("scontrol show config; scontrol show nodes"));
        assert_eq!(folder.run("inspect nodes --json").json()["policy"], json!(spec));

        let priority = |&(nodes, cores, minutes): &(u32, u32, u32)| {
            let options = format!("-N {nodes} -n {cores} -t {minutes} --begin now+1hour");
            let job = slurm.ask(&format!("sbatch --parsable -D / -o /dev/null {options} --wrap true"));
            std::cmp::Reverse(slurm.ask(&format!("squeue -h -j {job} -o %Q; scancel {job}")).parse::<u32>().unwrap())
        };
        let mut real: Vec<_> = jobs.iter().map(priority).zip(0..).collect();
        real.sort();
        let schedule = folder.run(&format!("simulate tasks --cluster nodes --schedule - -p {spec}")).ok().stdout;
        let start = |row: &str| row.split(',').nth(5).unwrap().parse::<u32>().unwrap();
        let mut replayed: Vec<_> = schedule.lines().skip(1).map(start).zip(0..).collect();
        replayed.sort();
        assert!(real.iter().map(|job| job.1).eq(replayed.iter().map(|job| job.1)), "{spec}: {real:?} {replayed:?}");
    }
}
