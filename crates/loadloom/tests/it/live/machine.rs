//! What a task is given of this machine: GPUs, threads and memory.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::learning::holding;
use super::{attempts, take_ran, with_tasks};
use crate::support::finish;

/// Stands in for NVIDIA's driver on a machine with three GPUs. Its answer to this query is one index a line.
const DRIVER: &str = "#!/bin/sh\n[ \"$*\" = '--query-gpu=index --format=csv,noheader' ] && printf '0\\n1\\n2\\n'";

#[test]
fn each_task_has_gpus_of_its_own() {
    // A device's folder is its lock.
    let hold = "d=$(echo $CUDA_VISIBLE_DEVICES | tr -c '0-9' ' '); echo $d >>ran; mkdir $d && sleep 0.1 && rmdir $d";
    let rows = [1, 2, 1, 1, 2, 1].map(|gpus| format!("{gpus},{hold}\n")).concat();
    let folder = with_tasks(format!("gpus,command\n{rows}0,[ \"${{CUDA_VISIBLE_DEVICES-all}}\" = '' ]"));
    let folder = folder.with("nvidia-smi", DRIVER);
    fs::set_permissions(folder.path("nvidia-smi"), fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", folder.path("").display(), std::env::var("PATH").unwrap());
    for (visible, devices) in [(None, &["0", "1", "2"][..]), (Some("7,5"), &["5", "7"])] {
        let mut command = folder.command("run tasks -j 7 --again");
        command.env("PATH", &path).env_remove("CUDA_VISIBLE_DEVICES");
        finish(command.envs(visible.map(|list| ("CUDA_VISIBLE_DEVICES", list))), b"").ok();
        let ran = take_ran(&folder);
        let mut used: Vec<_> = ran.iter().flat_map(|line| line.split(' ')).collect();
        assert_eq!(used.len(), 8);
        used.sort_unstable();
        used.dedup();
        assert_eq!(used, devices);
    }
}

#[test]
fn thread_counts_follow_stated_cores_unless_the_user_has_set_them() {
    let tell = "echo $LOADLOOM_TASK ${OMP_NUM_THREADS-unset} $MKL_NUM_THREADS >>ran";
    let folder = with_tasks(format!("id,cores,command\na,3,{tell}\nb,0.5,{tell}\nc,,{tell}"));
    finish(folder.command("run tasks -j 4").env_remove("OMP_NUM_THREADS").env("MKL_NUM_THREADS", "7"), b"").ok();
    assert_eq!(take_ran(&folder), ["a 3 7", "b 1 7", "c unset 7"]);
}

#[test]
fn when_memory_runs_short_the_task_furthest_over_its_request_is_stopped_and_retried() {
    // The larger task keeps near its request. Together they take 450 of 400 MiB, until the other is on its second try.
    let until = |file: &str| format!("until [ -e {file} ] || [ ! -e tasks ]; do sleep 0.1; done");
    let honest = holding(250, &format!("touch full; {}", until(".loadloom/output/1/greedy~1.out")));
    let greedy = format!("{}; [ -e tried ] && exit; touch tried; {}", until("full"), holding(200, &until("never")));
    let folder = with_tasks(format!("id,memory,command\nhonest,230,{honest}\ngreedy,50,{greedy}"));
    let folder = folder.with("machine.csv", "cores,memory\n2,400");
    let output = folder.run("run tasks -c machine.csv").ok();
    let mut ends =
        Vec::from_iter(attempts(&folder).iter().map(|it| format!("{} {}", it["id"], it["state"] == "finished")));
    ends.sort();
    assert_eq!(ends, ["\"greedy\" false", "\"greedy\" true", "\"honest\" true"], "{output:?}");
    assert!(output.stderr.contains("task `greedy` is stopped"), "{output:?}");
}
