//! TOML: study files, with their axes and claims, and clusters.
#![no_main]

use std::path::Path;

use loadloom_study::sweep::Study;

libfuzzer_sys::fuzz_target!(|text: &str| {
    // A study with the key `file`, however it is spelled, would open whatever path the fuzzer makes up.
    if !text.contains("file") && !text.contains('\\') {
        let _ = Study::parse("input", text, Path::new(""));
    }
    loadloom_fuzz::read(text.as_bytes(), &[]);
});
