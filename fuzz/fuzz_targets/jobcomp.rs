//! slurmctld's log of completed jobs.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| loadloom_fuzz::read(data, &["slurm-jobcomp"]));
