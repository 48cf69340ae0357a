//! The tables that have other headings.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| loadloom_fuzz::read(data, &["azure", "gwf", "opendc", "parallel"]));
