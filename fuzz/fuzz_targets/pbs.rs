//! The accounting log of PBS and Torque.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| loadloom_fuzz::read(data, &["pbs"]));
