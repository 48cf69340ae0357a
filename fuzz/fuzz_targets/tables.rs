//! Tables of tasks, machines, commands, events and prices, with `--columns`.
#![no_main]

use loadloom_core::{Cluster, MachineSpec};
use loadloom_formats::{read_commands, read_machine_changes, read_series};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    loadloom_fuzz::read(data, &["cluster"]);
    let source = loadloom_fuzz::source(data);
    let cluster = Cluster::uniform("m", 2, MachineSpec::with_cores(1.0)).expect("two machines are a cluster");
    let _ = (read_commands(&source), read_machine_changes(&source, &cluster), read_series(&source));
});
