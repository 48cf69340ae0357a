//! Logs and traces that have a line for each task.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| loadloom_fuzz::read(
    data,
    &["swf", "nextflow", "alibaba-2018", "alibaba-gpu-2023", "etc", "planetlab", "bitbrains", "use"]
));
