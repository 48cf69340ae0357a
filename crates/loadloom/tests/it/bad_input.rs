//! Bad input gets its file, line and cause, and exit 2.

use loadloom::{Cluster, Simulation, Workload};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::properties::config;
use crate::reading::{gzip, job, zip};
use crate::support::Sandbox;

#[test]
fn faults_in_a_workload() {
    let short_job = format!("; MaxProcs: 4\n{}2 0 0 5 1 -1", job("1 0 0 5 1"));
    for (content, words) in [
        ("", ["t:1:", "empty"]),
        ("id,work\n", ["t:1:", "no tasks"]),
        ("id,submit\na,1", ["t:1:", "`work` is missing"]),
        ("id,wrok\na,1", ["t:1:", "did you mean `work`?"]),
        ("work,runtime\n1,1", ["t:1:", "two columns"]),
        ("id,work\r\n\r\na,1\r\nb,-2\r\n", ["t:4:", "negative"]),
        ("id,work\na,NaN", ["t:2:", "not a finite number"]),
        ("id,work,memory\na,1,inf", ["t:2:", "`memory`"]),
        ("id,work\na,\n", ["t:2:", "no run time"]),
        ("id,work,cores\na,1,0", ["t:2:", "no cores"]),
        ("id,work,nodes\na,1,1.5", ["t:2:", "`any`"]),
        ("id,work\nb,1\na,1\n\nb,1", ["t:5: duplicate id `b`", "line 2"]),
        ("id,work\n1,1\n1,1", ["t:3:", "duplicate"]),
        ("id,work,after\na,1,\nb,1,a x", ["t:3:", "`x` is missing"]),
        ("id,work,after\nz,1,a\na,1,b\nb,1,c\nc,1,a", ["t:3:", "cycle: `a` waits for `b` waits for `c` waits for `a`"]),
        ("id,work,after\na,1,a", ["t:2:", "cycle"]),
        ("id,work\na,1,2", ["t:2:", "3 cells"]),
        ("id,work\na,1\n\"b,1\nc,1\n", ["t:3:", "never closes"]),
        ("submit,work\n01/02/2024,1", ["t:2:", "year first"]),
        ("submit,work\n2024-01-02,1\n5,1", ["t:3:", "dates"]),
        ("name,cores,speed\nm,1,1", ["t:1:", "--cluster"]),
        ("id,work\na,1\n\0", ["t:3:", "binary"]),
        (&short_job, ["t:3:", "6 fields"]),
        (&(job("1 0 0 5 1") + &job("2 0 0 nan 1")), ["t:2:", "field 4"]),
        (&job("1 0 0 5 1").repeat(2), ["t:2:", "duplicate"]),
        (&job("1 0 0 -1 1"), ["t:1:", "no run time"]),
    ] {
        Sandbox::new().with("t", content).run("simulate t").refused(&[words[0], words[1], "help:"]);
    }
}

#[test]
fn faults_in_a_cluster() {
    for (content, words) in [
        ("name,speed\na,1", ["c:1:", "`cores` is missing"]),
        ("name,cores\na,1\na,2", ["c:3:", "already a machine named `a`"]),
        ("name,cores,speed\na,1,0", ["c:2:", "`speed`"]),
        ("name,cores,sharing\na,1,tiem", ["c:2:", "did you mean `time`?"]),
        ("name,cores,count\na,1,99999999999", ["c:2:", "5000000"]),
        ("name,cores\n", ["c:1:", "no machines"]),
        ("[[machine]]\ncores = 1\n\n[[machine]]\ncoers = 2", ["c:5: unknown key `coers`", "did you mean `cores`?"]),
        ("[[machines]]\ncores = 1", ["c:1:", "did you mean `machine`?"]),
        ("[[machine]]\ncores = 1\n[[machine]]\nname = \"a\"", ["c:3:", "no `cores`"]),
        ("[[machine]]\ncores = nan", ["c:2:", "finite"]),
        ("[[machine]]\ncores = [1]", ["c:2:", "array"]),
        ("[[machine]]\nname = a", ["c:2:", "not valid TOML"]),
        (&format!("[[machine]]\ncores = {}", "[".repeat(100_000)), ["c:2:", "not valid TOML"]),
    ] {
        Sandbox::new().with("t", "work\n1").with("c", content).run("simulate t --cluster c").refused(&words);
    }
}

#[test]
fn a_truncated_archive_is_never_read_in_part() {
    let tasks = format!("id,work\n{}", (0..60_000).map(|i| format!("{i},{}\n", i % 977)).collect::<String>());
    let bytes = tasks.as_bytes();
    for packed in [gzip(bytes), zstd::encode_all(bytes, 1).unwrap(), zip(&[("t", bytes)])] {
        for kept in [8, packed.len() / 2, packed.len() * 9 / 10, packed.len() - 3] {
            Sandbox::new().with("t.pack", &packed[..kept]).run("simulate t.pack").refused(&["t.pack", "truncated"]);
        }
    }
}

#[test]
fn archives_that_hold_no_single_text_are_refused() {
    let nested = (0..5).fold(b"work\n1".to_vec(), |inner, _| gzip(&inner));
    for (content, cause) in
        [(nested, "nested"), (zip(&[("a", b"work\n1"), ("b", b"work\n1")]), "2 files"), (gzip(b""), "empty")]
    {
        Sandbox::new().with("t", content).run("inspect t").refused(&[cause]);
    }
}

#[test]
fn an_endless_line_is_refused_at_the_limit() {
    let endless = zstd::encode_all(std::io::Read::take(std::io::repeat(b'x'), 70 << 20), 1).unwrap();
    Sandbox::new().with("t", endless).run("inspect t").refused(&["t:1:", "64 MiB"]);
}

#[test]
fn faults_in_the_arguments() {
    let sandbox = Sandbox::new().with("t", "work,machine\n1,m1\n1,m22").with("c", "name,cores\nm1,1\nm2,1");
    for (arguments, words) in [
        ("simulate t --policy esay", "did you mean `easy`?"),
        ("compare t --policy sjf:backfil=easy", "did you mean `backfill`?"),
        ("compare t --objective mean_wiat", "did you mean `mean_wait`?"),
        ("compare t --objective deadline_miss_rate", "without tasks with a `deadline`"),
        ("simulate t --cluster c --policy pinned", "t:3: the task is pinned to `m22`"),
        ("simulate t --load 0", "load cannot be 0"),
        ("simulate t --load NaN", "`NaN` is not a finite number"),
        ("simulate t --estimate-error 0.5", "factor from 1"),
        ("simulate t --format sfw", "did you mean `swf`?"),
        ("simulate t --schedule nowhere/s.csv", "nowhere/s.csv: cannot write"),
        ("simulate missing.csv", "missing.csv: cannot open"),
        ("simulate .", "folder"),
        ("simulat t", "simulate"),
    ] {
        sandbox.run(arguments).refused(&[words]);
    }
}

proptest! {
    #![proptest_config(config(1500))]

    #[test]
    fn damaged_files_give_a_result_or_an_error_and_never_a_panic(
        which in 0..4usize,
        edits in prop::collection::vec((any::<Index>(), "[-,;\"\n\r\t :.e0-9é#\\[=]{0,3}|1e18|1e-300|any"), 1..5),
    ) {
        let tasks = "id,submit,work,cores,memory,nodes,after,deadline\na,0,1h,2,1GiB,2,,5\nb,1.5,3,0.5,10,any,a:5,\n";
        let log = format!("; MaxProcs: 4\n{}{}", job("1 0 0 5 2 3 100 2 9 200"), job("2 4 1 5 4"));
        let mut files = [tasks, &log, "name,count,cores,speed,sharing\nm,2,4,1.5,time\n", "[[machine]]\ncores = 4\ncount = 2\n"].map(String::from);
        for (at, text) in edits {
            let (at, _) = files[which].char_indices().nth(at.index(files[which].chars().count().max(1))).unwrap_or_default();
            let length = files[which][at..].chars().next().map_or(0, char::len_utf8);
            files[which].replace_range(at..at + length, &text);
        }
        match (Workload::parse(&files[which % 2]), Cluster::parse(&files[2 + which % 2])) {
            (Ok(workload), Ok(cluster)) => {
                let run = Simulation::new(&workload).cluster(&cluster).run("easy").unwrap();
                prop_assert_eq!(run.schedule().count(), workload.task_count());
            }
            (Err(error), _) | (_, Err(error)) => prop_assert!(error.to_string().contains(">:"), "{}", error),
        }
    }
}

#[test]
fn of_two_faults_deep_in_a_long_table_the_first_is_shown() {
    let rows = |from: u32| (from..from + 30_000).map(|i| format!("{i},1\n")).collect::<String>();
    for (first, second, cause) in [("x,-2", "y,1,1", "negative"), ("x,1,1", "y,-2", "3 cells")] {
        let table = format!("id,work\n{}{first}\n{second}\n{}", rows(0), rows(30_000));
        Sandbox::new().with("t", table).run("inspect t").refused(&["t:30002:", cause]);
    }
}
