//! The events of Google's traces.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| loadloom_fuzz::read(data, &["google-2011", "google-2019"]));
