//! The jobs of the Philly trace.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| loadloom_fuzz::read(data, &["philly"]));
