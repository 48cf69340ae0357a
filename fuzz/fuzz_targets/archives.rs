//! Archives, encodings and workbooks.
#![no_main]

use std::io::{Cursor, Write};

use zip::write::{SimpleFileOptions, ZipWriter};

/// Checksums would stop nearly every change to a workbook at the door, so one is packed here, from parts that are each
/// a name on a line and then the content, with a form feed between them.
fn workbook(text: &str) -> Option<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for part in text.split('\x0c') {
        let (name, content) = part.split_once('\n')?;
        archive
            .start_file(name, SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored))
            .ok()?;
        archive.write_all(content.as_bytes()).ok()?;
    }
    archive.finish().ok().map(Cursor::into_inner)
}

// libFuzzer's hook aborts at any panic, also one that a reader catches and reports as damage. Without it, a panic that
// leaves the reader still ends the run.
libfuzzer_sys::fuzz_target!(init: drop(std::panic::take_hook()), |data: &[u8]| {
    let packed = str::from_utf8(data).ok().filter(|text| text.contains('\x0c')).and_then(workbook);
    loadloom_fuzz::read(packed.as_deref().unwrap_or(data), &[]);
});
