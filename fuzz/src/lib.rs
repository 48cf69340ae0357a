//! What the fuzz targets share: whatever is read must be sound, and must come back the same from its table.

use loadloom_core::{Cluster, MAX_SECONDS};
use loadloom_formats::write::{self, Encoding};
use loadloom_formats::{Format, Input, Source, WorkloadFile, read_any};

/// More machines than this are not written again, to keep the fuzzer fast.
const MANY: usize = 1000;

/// Splits off a first line that begins with `@`, which then stands for `--columns`.
pub fn source(data: &[u8]) -> Source<'_> {
    let named = || {
        let (line, rest) = data.strip_prefix(b"@")?.split_at(data.iter().position(|&byte| byte == b'\n')?);
        Some(Source::Bytes("input", rest).with_columns(str::from_utf8(line).ok()?.trim().parse().ok()?))
    };
    named().unwrap_or(Source::Bytes("input", data))
}

/// Reads `data` in the format that it seems to have. If that fails, it is read as each of `formats`.
pub fn read(data: &[u8], formats: &[&str]) {
    let source = source(data);
    let named = formats.iter().map(|name| Some(name.parse::<Format>().expect("a format's name")));
    for format in std::iter::once(None).chain(named) {
        match read_any(&source, format) {
            Ok(Input::Workload(file)) => return check_workload(&file),
            Ok(Input::Cluster(file)) => return check_cluster(&file.cluster),
            Err(error) => assert!(error.message().starts_with("input") && !error.cure().is_empty(), "{error}"),
        }
    }
}

fn written(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut table = Vec::new();
    write(&mut table).expect("memory can be written to");
    String::from_utf8(table).expect("tables are UTF-8")
}

fn check_workload(file: &WorkloadFile) {
    let workload = &file.workload;
    for task in workload.ids() {
        assert!([workload.submit(task), workload.work(task)].iter().all(|time| (0.0..=MAX_SECONDS).contains(time)));
    }
    let table = written(|out| write::tasks(workload, out));
    if write::task_losses(file, Encoding::Csv).iter().all(|loss| loss.contains("skipped")) {
        match read_any(&Source::Bytes("table", table.as_bytes()), None) {
            Ok(Input::Workload(again)) => assert_eq!(written(|out| write::tasks(&again.workload, out)), table),
            other => panic!("{table}\nis read back as {:?}", other.map(drop)),
        }
    }
}

fn check_cluster(cluster: &Cluster) {
    if cluster.count() > MANY || cluster.hosts().is_some_and(|hosts| hosts.cluster().count() > MANY) {
        return;
    }
    let table = written(|out| write::cluster(cluster, out));
    if write::cluster_losses(cluster).is_empty() {
        match loadloom_formats::read_cluster(&Source::Bytes("table", table.as_bytes())) {
            Ok(again) => assert_eq!(written(|out| write::cluster(&again.cluster, out)), table),
            Err(error) => panic!("{table}\nis read back as {error}"),
        }
    }
}
