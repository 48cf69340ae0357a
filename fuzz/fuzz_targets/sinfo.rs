//! What `sinfo` prints, as a table or as JSON.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| loadloom_fuzz::read(data, &["slurm-nodes"]));
