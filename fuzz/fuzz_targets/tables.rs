//! Tables of tasks, machines, commands, events and prices, with `--columns`.
#![no_main]

use loadloom_core::{Cluster, MachineSpec};
use loadloom_formats::{Source, Sweep, read_commands, read_machine_changes, read_series, read_workload};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    loadloom_fuzz::read(data, &["cluster"]);
    let source = loadloom_fuzz::source(data);
    let cluster = Cluster::uniform("m", 2, MachineSpec::with_cores(1.0)).expect("two machines are a cluster");
    let tasks = read_workload(&Source::Bytes("tasks", b"submit,work\n2024-05-01,60\n"), None).expect("this is a table");
    let mut sweep = Sweep::default();
    if data.contains(&b'{') {
        sweep.add_values("", vec!["a b.c".to_owned(), "é[".to_owned()]).unwrap();
    }
    let _ =
        (read_commands(&source, &sweep), read_machine_changes(&source, &cluster, &tasks), read_series(&source, &tasks));
});
