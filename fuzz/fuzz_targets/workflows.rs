//! JSON and XML: workflows, and kubectl's lists.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| loadloom_fuzz::read(data, &["wfformat", "dax", "kubernetes"]));
