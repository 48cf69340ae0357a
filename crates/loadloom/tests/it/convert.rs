//! A converted file simulates as its source does, or `convert` names what was lost.

use std::ffi::OsStr;
use std::path::Path;

use loadloom_formats::{Format, Input, Source, read_any};

use crate::support::{Output, Sandbox, finish, project};

const ENDINGS: &[&str] = if cfg!(feature = "parquet") { &["csv", "parquet"] } else { &["csv"] };

/// Machines on which speed, memory and transfers all matter.
const MACHINES: &str = "name,count,cores,speed,memory,gpus,bandwidth\nm,2,8,1,1TiB,2,10\nfast,1,4,2,8GiB,0,10";

fn run(sandbox: &Sandbox, arguments: &str, file: impl AsRef<OsStr>) -> Output {
    finish(sandbox.command(arguments).arg(file), b"").ok()
}

/// The schedule and the metrics, but for the count of skipped rows.
fn result(sandbox: &Sandbox, flags: &str, workload: impl AsRef<OsStr>) -> (String, serde_json::Value) {
    let mut metrics = run(sandbox, &format!("simulate --json --schedule schedule {flags}"), workload).json();
    metrics["tasks"]["skipped"].take();
    (sandbox.read("schedule"), metrics)
}

fn losses(output: &Output) -> Vec<&str> {
    output.stderr.lines().filter_map(|line| line.strip_prefix("warning: lost: ")).collect()
}

/// Converts a file in each way and, unless a loss is named that can change a result, replays both with each of
/// `replays` as the flags. Returns those losses.
pub(crate) fn assert_converts(file: &Path, replays: &[&str]) -> Vec<String> {
    let sandbox = Sandbox::new().with("m", MACHINES).with("t", "work,cores,memory\n9,2,100\n5,1,3000\n7,4,0\n1,1,0");
    let (input, mut named) = (read_any(&Source::Path(file.to_owned()), None).unwrap(), Vec::new());
    for ending in ENDINGS {
        let is_workload = matches!(input, Input::Workload(_));
        let own = if is_workload { format!("--cluster-output own.{ending}") } else { String::new() };
        let output = run(&sandbox, &format!("convert -o out.{ending} {own}"), file);
        named = losses(&output)
            .into_iter()
            .filter(|loss| !loss.contains("skipped") && !loss.contains("NodeList"))
            .map(str::to_owned)
            .collect();
        // A matrix and a trace of VMs are for their own machines alone.
        let is_bound =
            matches!(&input, Input::Workload(file) if file.notes.work_is_mean || file.workload.is_all_resident());
        for flags in replays.iter().filter(|flags| named.is_empty() && !(is_bound && flags.contains("--cluster"))) {
            let (source, converted) = if is_workload {
                let cluster =
                    if flags.contains("--cluster") { String::new() } else { format!("--cluster own.{ending}") };
                (
                    result(&sandbox, flags, file),
                    result(&sandbox, &format!("{flags} {cluster}"), format!("out.{ending}")),
                )
            } else if flags.contains("--cluster") {
                continue;
            } else {
                let flags = format!("t {flags} --cluster");
                (result(&sandbox, &flags, file), result(&sandbox, &flags, format!("out.{ending}")))
            };
            assert!(
                source == converted,
                "{} as {ending} with {flags}: {} and {}",
                file.display(),
                source.1,
                converted.1
            );
        }
    }
    named
}

#[test]
fn every_format_converts_to_a_table_that_simulates_alike() {
    let replays = ["-p easy", "-p heft --cluster m --enforce", "-p sjf --cluster m --right-size --estimate-error 2"];
    // A folder is no one file. Its jobs are a dump of sacct.
    let mut seen = vec![Format::SlurmFolder];
    let folders = std::fs::read_dir(project("fuzz/seeds")).unwrap().flatten();
    for file in folders.flat_map(|folder| std::fs::read_dir(folder.path()).unwrap().flatten()).map(|it| it.path()) {
        let format = match read_any(&Source::Path(file.clone()), None) {
            Ok(Input::Workload(read)) => read.format,
            Ok(Input::Cluster(read)) => read.format,
            Err(_) => continue,
        };
        let losses = assert_converts(&file, &replays);
        assert!(
            losses.iter().all(|loss| ["labels", "features", "slurm.conf", "rules of pods", "time limits"]
                .iter()
                .any(|word| loss.contains(word))),
            "{}: {losses:?}",
            file.display()
        );
        seen.extend(losses.is_empty().then_some(format));
    }
    let untried: Vec<_> = Format::ALL.into_iter().filter(|format| !seen.contains(format)).collect();
    assert!(untried.is_empty(), "add a file of each of {untried:?} to fuzz/seeds");
}

#[test]
fn what_a_table_cannot_hold_is_named() {
    let dax = r#"<adag><job id="a b" runtime="1"/><job id="a_b" runtime="2"/><child ref="a_b"><parent ref="a b"/></child></adag>"#;
    let output = Sandbox::new().with("f", dax).run("convert f").ok();
    assert_eq!(output.stdout, "id,job,work,after\na_b_1,workflow,1,\na_b,workflow,2,a_b_1\n");
    let log = format!("; MaxProcs: 4\n{}{}", crate::reading::job("1 0 0 5 1"), crate::reading::job("2 0 0 -1 1"));
    for (content, words) in [
        (dax, "`a b` to `a_b_1`"),
        (&log, "1 skipped row"),
        (&log, "--cluster-output"),
        ("PriorityType=priority/multifactor\nNodeName=n CPUs=1", "`multifactor"),
        ("work,command\n1,=x", "`command`"),
        ("sn,cpu_milli,memory_mib,gpu,model\nn,1000,1,1,T4", "labels and taints"),
        ("name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\np,1000,1,1,1000,T4", "labels and taints"),
    ] {
        let output = Sandbox::new().with("f", content).run("convert f").ok();
        assert!(losses(&output).iter().any(|loss| loss.contains(words)), "{words}: {output:?}");
    }
}

#[test]
fn awkward_ids_come_back_as_they_were() {
    let tasks = "id,work,after,machine\n-a,1,,=m\n''@b,2,-a,=m\n-a:5,3,,=m\n#c,4,-a:5MiB '@b,=m\n\"d,\"\"\n\",5,,=m";
    let sandbox = Sandbox::new().with("t", tasks).with("c", "name,cores\n=m,9");
    assert_eq!(assert_converts(&sandbox.path("t"), &["-p heft --cluster m"]), [""; 0]);
    let table = sandbox.run("convert t").ok().stdout;
    assert!(table.contains("\n'-a,1,,'=m\n") && table.contains("'-a:05 '@b"), "{table}");
    sandbox.run("convert c -o c.csv").ok();
    sandbox.run("simulate t --cluster c.csv -p pinned").ok();
}

#[test]
fn a_partition_that_would_be_read_back_as_two_is_refused() {
    for name in ["a,b", "\"a b\""] {
        let error = loadloom::Cluster::parse(format!("NodeName=n CPUs=1\nPartitionName={name} Nodes=n")).unwrap_err();
        assert!(error.to_string().contains(":2:") && error.to_string().contains("commas or spaces"), "{error}");
    }
}

#[test]
fn mistakes_are_refused_before_anything_is_written() {
    let sandbox = Sandbox::new().with("t.csv", "work\n1").with("c", "name,cores\nm,1").with("bad", "work\nx");
    for (arguments, words) in [
        ("t.csv -o ./t.csv", "overwritten"),
        ("t.csv -o out.xlsx", "CSV or Parquet"),
        ("t.csv -o out --cluster-output out", "same place"),
        ("t.csv -o out --cluster-output nowhere/m", "cannot write"),
        ("c -o out --cluster-output m", "describes machines"),
        ("bad -o out", "bad:2:"),
    ] {
        sandbox.run(&format!("convert {arguments}")).refused(&[words]);
    }
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 3);
}

#[test]
fn no_command_writes_over_its_input_or_under_a_misleading_name() {
    let sandbox = Sandbox::new().with("t", "work,command\n1,true").with("m", "cores\n1");
    for command in [
        "simulate t --schedule t",
        "compare t -c m --report ./m",
        "run t --schedule t",
        "simulate t --carbon-intensity m --report m",
    ] {
        sandbox.run(command).refused(&["is an input, and would be overwritten"]);
    }
    sandbox.run("simulate t --schedule out --report out").refused(&["same place"]);
    sandbox.run("generate tasks -o t.csv.gz").refused(&["not as .gz"]);
    assert_eq!(sandbox.read("t"), "work,command\n1,true");
}

#[cfg(feature = "parquet")]
#[test]
fn parquet_from_another_program_is_read_and_damage_is_refused() {
    // From pyarrow, with times in nanoseconds and the parents as a list.
    let bytes = std::fs::read(project("fuzz/seeds/archives/tasks.parquet")).unwrap();
    let table = finish(&mut Sandbox::new().command("convert -"), &bytes).ok().stdout;
    assert_eq!(table, "id,submit,work,after\na,0.000000001,1.5,\nb,0.000000002,2,a\n");
    Sandbox::new().with("t", &bytes[..bytes.len() - 5]).run("inspect t").refused(&["truncated"]);
}

#[cfg(feature = "parquet")]
#[test]
fn parquet_holds_many_groups_of_rows() {
    let types: String = (0..2000).map(|kind| format!(",work.{kind}")).collect();
    let rows: String =
        (0..1100).map(|row| format!("{row}{}\n", if row == 7 { ",1" } else { "," }.repeat(2000))).collect();
    let sandbox = Sandbox::new().with("t", format!("work{types}\n{rows}"));
    sandbox.run("convert t -o t.parquet").ok();
    assert!(sandbox.run("convert t.parquet").ok().stdout == sandbox.run("convert t").ok().stdout);
}
