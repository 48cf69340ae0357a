//! Good files, in the forms that people have them in.

use std::io::{Cursor, Write};

use loadloom::{Cluster, Simulation, Workload};

use crate::support::{Sandbox, checked, finish, finishes, machines, run, starts};

const TASKS: &str = "id,submit,work,memory\né,0,90,1024\nb,1.5,5400,2048\n";

pub(crate) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub(crate) fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// An SWF job with these leading fields, and the rest unknown.
pub(crate) fn job(fields: &str) -> String {
    format!("{fields}{}\n", " -1".repeat(18 - fields.split(' ').count()))
}

#[track_caller]
fn assert_reads_as_the_clean_file(content: impl AsRef<[u8]>) {
    let cluster = Cluster::parse("cores,memory\n2,2048").unwrap();
    let run = checked(&Simulation::new(&Workload::parse(content).unwrap()).cluster(&cluster), "fcfs");
    let rows: Vec<_> = run.schedule().map(|row| (row.id, row.submit, row.finish)).collect();
    assert_eq!(rows, [("é", 0.0, Some(90.0)), ("b", 1.5, Some(5490.0))]);
}

#[test]
fn spellings_of_a_table_give_the_same_tasks() {
    for content in [
        TASKS.to_owned(),
        TASKS.replace(',', "\t"),
        TASKS.replace(',', ";").replace('.', ","),
        TASKS.replace(',', " , "),
        TASKS.replace('\n', "\r"),
        format!("\u{feff}{}", TASKS.replace('\n', "\r\n")),
        format!("Jobs of March,,,\n,,,\n{TASKS},,,\n\n# the end"),
        "\"ID\",Submit,Run Time,MEMORY\n\"é\",0,1m30s,1GiB\nb,\"1.5\",01:30:00,\"2 G\"".to_owned(),
    ] {
        assert_reads_as_the_clean_file(content);
    }
    assert_reads_as_the_clean_file(TASKS.chars().map(|c| c as u8).collect::<Vec<u8>>());
    assert_reads_as_the_clean_file(
        format!("\u{feff}{TASKS}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>(),
    );
}

#[test]
fn archives_are_told_by_their_content_from_a_path_or_standard_input() {
    let (bytes, (head, tail)) = (TASKS.as_bytes(), TASKS.as_bytes().split_at(30));
    let mac_zip = zip(&[("t.csv", bytes), ("__MACOSX/._t.csv", b"\0")]);
    for packed in [gzip(bytes), [gzip(head), gzip(tail)].concat(), zstd::encode_all(bytes, 1).unwrap(), mac_zip] {
        assert_reads_as_the_clean_file(&packed);
        assert_eq!(finish(&mut Sandbox::new().command("inspect - --json"), &packed).json()["total_work"], 5490.0);
    }
}

#[test]
fn quoted_cells_may_hold_anything_and_cross_blocks() {
    let rows: String = (0..20_000).map(|i| format!("\"t,\"\"{i}\"\"\nx\",1\n")).collect();
    let run = run(&format!("id,work\n{rows}"), "cores\n1", "fcfs");
    assert!(run.schedule().enumerate().all(|(i, row)| row.id == format!("t,\"{i}\"\nx")));
    assert_eq!(run.metrics().tasks.finished, 20_000);
}

#[test]
fn dates_count_from_1970_and_rows_need_not_be_in_order() {
    let run = run("submit,work\n1970-01-02 00:00:10,5\n1970-01-02T00:00:00Z,20", "cores\n1", "fcfs");
    assert_eq!(starts(&run), [86_420.0, 86_400.0]);
}

#[test]
fn an_id_that_looks_like_an_id_with_a_size_is_an_id() {
    assert_eq!(
        starts(&run("id,work,after\na,1,\na:5,7,\nb,1,a:5\nc,1,a:6MiB", "cores\n4", "fcfs")),
        [0.0, 0.0, 7.0, 1.0]
    );
}

#[test]
fn a_cluster_reads_the_same_from_toml_and_from_a_table() {
    let toml = "# two kinds\n[[machine]]\nname = \"n\"\ncount = 2\ncores = 1\nmemory = \"4GiB\"\n\n[[machine]]\nname = \"f\"\ncores = 1\nspeed = 2.5\nmemory = 1_000\n";
    for cluster in [toml, "name,count,cores,speed,memory\nn,2,1,,4GiB\nf,,1,2.5,1000"] {
        let run = run("work,memory\n5,2000\n5,10\n5,10", cluster, "fcfs");
        assert_eq!(
            (machines(&run), finishes(&run)),
            (["n-1", "f", "n-2"].map(String::from).to_vec(), vec![5.0, 2.0, 5.0])
        );
    }
}

#[test]
fn a_log_brings_its_machine_and_says_what_it_skipped() {
    let jobs =
        ["1 0 0 10 3", "2 0 0 -1 1", "3 0 0 10 -1 -1 -1 2", "4 1 0 5 -1", "5 -1 0 5 1", "6 0 0 -1 1"].map(job).concat();
    let workload = Workload::parse(format!(";MaxNodes: 1\n; MaxProcs: 4 (of 9)\n{jobs}")).unwrap();
    let run = checked(&Simulation::new(&workload), "fcfs");
    assert_eq!((starts(&run), run.metrics().tasks.skipped), (vec![0.0, 10.0], 4));
    assert_eq!(workload.warnings()[0], "<workload>:4: skipped 2 rows, the first here: a job with no run time");
    assert_eq!(workload.warnings().len(), 3);
}

#[test]
fn a_log_without_a_header_runs_on_its_peak_use() {
    // As logged, the first two overlap and the third waits for them.
    let workload = Workload::parse(["1 0 0 10 3", "2 0 0 10 2", "3 0 10 10 1"].map(job).concat()).unwrap();
    assert_eq!(starts(&checked(&Simulation::new(&workload), "fcfs")), [0.0, 0.0, 10.0]);
}

#[test]
fn a_logs_memory_is_kilobytes_per_processor() {
    // 2 × 512 MiB each, so two jobs do not fit in 2,047 MiB.
    let jobs = ["1 0 0 10 2 -1 -1 2 -1 524288", "2 0 0 10 2 -1 -1 2 -1 524288"].map(job).concat();
    assert_eq!(starts(&run(&jobs, "cores,memory\n8,2047", "fcfs")), [0.0, 10.0]);
    assert_eq!(starts(&run(&jobs, "cores,memory\n8,2048", "fcfs")), [0.0, 0.0]);
}

#[test]
fn the_parts_of_a_checkpointed_job_count_once() {
    let jobs = [
        "1 0 0 9 1 -1 -1 1 -1 -1 1",
        "1 0 0 4 1 -1 -1 1 -1 -1 2",
        "1 0 0 5 1 -1 -1 1 -1 -1 3",
        "2 0 0 1 1 -1 -1 1 -1 -1 2",
    ];
    let run = run(&jobs.map(job).concat(), "cores\n1", "fcfs");
    assert_eq!((finishes(&run), run.metrics().tasks.skipped), (vec![9.0, 10.0], 2));
}
