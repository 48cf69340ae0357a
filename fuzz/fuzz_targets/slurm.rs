//! What `sacct` and `scontrol` print, and slurm.conf with its lists of hosts.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| loadloom_fuzz::read(data, &["sacct", "slurm-nodes"]));
