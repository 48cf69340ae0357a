//! Dumps of sacct, slurm.conf and the output of scontrol.

use serde_json::{Value, json};

use crate::support::{Output, Sandbox, finish, machines, run, starts, traces};

fn inspect(content: &str, options: &str) -> Output {
    Sandbox::new().with("file", content).run(&format!("inspect file --json {options}"))
}

/// The tasks of a dump, as these columns of the task table.
#[track_caller]
pub(crate) fn tasks_of(dump: &str, columns: &str) -> Vec<String> {
    let source = loadloom_formats::Source::Bytes("dump", dump.as_bytes());
    let (file, mut table) = (loadloom_formats::read_workload(&source, None).unwrap(), Vec::new());
    loadloom_formats::write::tasks(&file.workload, &mut table).unwrap();
    let cut = |text: &str, mark: char| -> Vec<String> {
        let mut quoted = false;
        let boundary = |c: char| {
            quoted ^= c == '"';
            c == mark && !quoted
        };
        text.split(boundary).map(str::to_owned).collect()
    };
    let rows: Vec<_> =
        cut(String::from_utf8(table).unwrap().trim_end(), '\n').iter().map(|row| cut(row, ',')).collect();
    let wanted: Vec<_> = columns.split(',').map(|name| rows[0].iter().position(|own| own == name)).collect();
    let cells = |row: &Vec<String>| {
        wanted.iter().map(|at| at.map_or("", |at| row[at].trim_matches('"'))).collect::<Vec<_>>().join(",")
    };
    rows[1..].iter().map(cells).collect()
}

const HEADER: &str =
    "JobID|JobName|User|Partition|State|Submit|Start|Elapsed|Timelimit|NNodes|NCPUS|ReqMem|TotalCPU|NTasks|MaxRSS";

const ROWS: &str = "\
7|align|ann|main|COMPLETED|2024-03-01T00:00:00|2024-03-01T00:01:00|00:10:00|1-00:00:00|1|4|500Mc|20:00.000||
7.batch|batch|||COMPLETED|2024-03-01T00:01:00|2024-03-01T00:01:00|00:10:00||1|4|500Mc|00:01.000|1|2048K
7.0|bwa|||COMPLETED|2024-03-01T00:01:00|2024-03-01T00:01:00|00:10:00||1|4|500Mc|19:59.000|4|100M
8_3|fit|bob|big|CANCELLED by 5|2024-03-01T00:02:00|2024-03-01T00:02:00|01:00|UNLIMITED|2|6|1Gn|00:00:00||
8_[4-9%2]|fit|bob|big,main|PENDING|2024-03-01T00:02:00|Unknown|00:00:00|UNLIMITED|2|6|1Gn|00:00:00||
9|never|bob|big|CANCELLED by 5|2024-03-01T00:03:00|None|00:00:00|Partition_Limit|1|1|0n|00:00:00||
";

const COLUMNS: &str = "id,job,kind,user,partition,logged_wait,work,estimate,cores,memory,nodes,used_cores,used_memory";

/// Job 7 has 4 x 500 MiB, uses 20 CPU-minutes in 10, and its largest step has 4 tasks of 100 MiB.
const TASKS: [&str; 2] = ["7,,align,ann,main,60,600,86400,4,2000,1,2,400", "8_3,8,fit,bob,big,0,60,,6,2048,any,,"];

#[test]
fn steps_fold_into_their_job_however_the_dump_is_written() {
    let dump = format!("{HEADER}\n{ROWS}");
    let reversed = |line: &str| line.rsplit('|').collect::<Vec<_>>().join("|") + "\n";
    for variant in [
        dump.clone(),
        dump.replace('\n', "|\n"),
        dump.replace('\n', "\r\n\r\n"),
        dump.replace('|', "\t"),
        dump.replace('|', "^|^"),
        dump.replace("big,main", "\"big,main\"").replace('|', ","),
        dump.replace('|', ","),
        dump.lines().map(reversed).collect(),
        format!("$ sacct -P -a\n# March\n{}\n{ROWS}", HEADER.to_lowercase()),
        dump.repeat(2),
    ] {
        assert_eq!(tasks_of(&variant, COLUMNS), TASKS, "{variant}");
    }
    let output = inspect(&dump, "");
    assert!(output.stderr.contains("file:6: skipped 2 rows, the first here: a job that has not started"), "{output:?}");
}

#[test]
fn a_name_may_hold_pipes_and_line_breaks() {
    for name in ["a|b", "|", "a|COMPLETED|7|", "two\nlines", "a|b\n\n# c\n|d"] {
        let dump = format!("{HEADER}\n{}", ROWS.replace("align", name));
        assert_eq!(tasks_of(&dump, COLUMNS), [&TASKS[0].replace("align", name), TASKS[1]], "{name}");
    }
    // In the last column, the rest of a name is on lines of its own.
    let last =
        "JobID|Submit|Elapsed|NCPUS|JobName\n1|2024-03-01T00:00:00|00:05|1|a|b\nc|d\n2|2024-03-01T00:00:00|00:07|2|e\n";
    assert_eq!(tasks_of(last, "id,work,cores"), ["1,5,1", "2,7,2"]);
}

#[test]
fn a_row_that_can_be_read_in_two_ways_is_skipped_and_counted() {
    // The user is `b` or `ann`.
    let dump = "JobID|Submit|Elapsed|NCPUS|JobName|User|Comment\n\
                1|2024-03-01T00:00:00|00:05|1|a|b|ann|c\n2|2024-03-01T00:00:00|00:05|1|a|ann|c\n";
    let output = inspect(dump, "");
    assert!(output.stderr.contains("file:2: skipped 1 row: a row whose fields cannot be told apart"), "{output:?}");
    assert_eq!(tasks_of(dump, "id,user"), ["2,ann"]);
    // The rows below it are not taken for the rest of its text.
    let below = dump.replace("2|2024-03-01T00:00:00|00:05|1|", "2|2024-03-01T00:00:00|00:05|some|");
    inspect(&below, "").refused(&["file:3", "`NCPUS`"]);
}

#[test]
fn a_job_holds_what_was_allocated_from_when_it_is_eligible() {
    let dump = "JobID|Submit|Eligible|Start|End|TimelimitRaw|ReqCPUS|ReqMem|AllocTRES\n\
                1+0|1709251200|1709251300|1709251330|1709251400|2|1|1G|cpu=2K,gres/gpu:a100=2,gres/gpu=2,mem=2G,node=1\n";
    assert_eq!(
        tasks_of(dump, "submit,logged_wait,work,estimate,cores,memory,gpus"),
        ["1709251300,30,70,120,2048,2048,2"]
    );
}

#[test]
fn a_repeated_row_counts_once_and_a_requeued_job_twice() {
    let row = |start, elapsed| format!("5|2024-03-01T00:00:00|2024-03-01T0{start}:00:00|{elapsed}|1\n");
    let rows = [row(1, "00:10"), row(2, "00:20"), row(1, "00:10"), row(2, "00:30")].concat();
    assert_eq!(tasks_of(&format!("JobID|Submit|Start|Elapsed|NCPUS\n{rows}"), "id,work"), ["5,10", "5.run2,30"]);
}

#[test]
fn a_dump_without_a_header_is_read_once_its_columns_are_named() {
    inspect(ROWS, "").refused(&["file:1", "no header", "15 fields", "--columns"]);
    let named = format!("--columns {}", HEADER.replace('|', ",").replace("JobName", "jobname%30"));
    let expected = inspect(&format!("{HEADER}\n{ROWS}"), "").json();
    assert_eq!(inspect(ROWS, &named).json(), expected);
    assert_eq!(inspect(&ROWS.replace('\n', "|\n"), &named).json(), expected);
    inspect(ROWS, "--columns JobID,Submit,Elapsed,NCPUS").refused(&["15 fields", "--columns names 4"]);
}

#[test]
fn a_dump_that_cannot_be_replayed_is_refused_with_what_it_lacks() {
    let dump = format!("{HEADER}\n{ROWS}");
    for (content, words) in [
        (
            "JobID|JobName|Partition|AllocCPUS|State|ExitCode\n1|a|main|2|COMPLETED|0:0\n",
            &["submitted", "Submit,Elapsed"][..],
        ),
        (
            "JobID           JobName  AllocCPUS ExitCode\n------------ ---------- ---------- --------\n",
            &["submitted", "Submit,Elapsed"],
        ),
        ("JobID           JobName  AllocCPUS ExitCode\n", &["dashes", "--parsable2"]),
        (&dump.replace("2024-03-01T00:00:00", "Ystday 14:05"), &["file:2", "`Submit`", "SLURM_TIME_FORMAT"]),
        (&dump.replace("500Mc", "lots"), &["file:2", "`ReqMem`", "`lots`"]),
        (&dump[..dump.len() - 20], &["file:7", "cut off"]),
    ] {
        inspect(content, "").refused(words);
    }
}

const CONF: &str = "\
ClusterName=lab  # NodeName=no
PriorityType=priority/multifactor
PriorityWeightAge=500
PriorityWeightQOS=9
PriorityDecayHalfLife=14-0
NodeName=DEFAULT CPUs=4 RealMemory=8000
nodename=n[01-02] procs=2 State=DRAIN Reason=\"needs CPUs=9\"
NodeName=DEFAULT MemSpecLimit=1000
NodeName=g1 Gres=gpu:a100:2,gpu:t4:1 \\
    Feature=ib,fast
NodeName=later[1-9] State=FUTURE
NodeSet=quick Feature=fast
PartitionName=DEFAULT Nodes=ALL
PartitionName=all
PartitionName=gpu Nodes=quick
PartitionName=small Nodes=n02
";

#[test]
fn slurm_conf_gives_nodes_partitions_and_the_baseline() {
    let output = inspect(CONF, "");
    assert!(output.stderr.contains("does not follow PriorityWeightQOS"));
    let got = output.json();
    let figures = ["machines", "skipped", "cores", "memory", "gpus"].map(|key| got[key].as_f64().unwrap());
    assert_eq!(figures, [3.0, 9.0, 8.0, 23_000.0, 3.0]);
    assert_eq!(got["partitions"], json!({"all": 3, "gpu": 1, "small": 1}));
    assert_eq!(got["policy"], "multifactor:age=500,fairshare=0,size=0,half_life=14d");

    let by_hardware = "SelectTypeParameters=CR_Core\nNodeName=a Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 CoreSpecCount=1 RealMemory=9";
    let got = inspect(by_hardware, "").json();
    assert_eq!((&got["cores"], &got["memory"], &got["policy"]), (&json!(14.0), &Value::Null, &Value::Null));
}

#[test]
fn boards_multiply_sockets_and_cpus_kept_for_the_system_take_their_whole_cores() {
    // Slurm's manual: beside Boards, Sockets is per board; and a CpuSpecList grows to whole cores.
    for (node, cores) in [
        ("Boards=2 SocketsPerBoard=3", 24),
        ("Boards=2", 16),
        ("CpuSpecList=0-3,2", 4),
        ("ThreadsPerCore=2 CpuSpecList=1-2,5", 10),
    ] {
        let conf = format!("NodeName=DEFAULT Sockets=2 CoresPerSocket=4\nNodeName=a {node}");
        assert_eq!(inspect(&conf, "").json()["cores"], f64::from(cores), "{node}");
    }
}

#[test]
fn what_a_replay_does_not_follow_is_said() {
    let output = inspect("NodeName=a\nPartitionName=x Nodes=a OverSubscribe=FORCE:4", "").ok();
    assert!(output.stderr.contains("a replay does not follow OverSubscribe=FORCE"), "{output:?}");
    let tiers = "NodeName=a\nPartitionName=x Nodes=a\nPartitionName=y Nodes=a PriorityTier=9";
    assert_eq!(inspect(tiers, "").json()["policy"], "slurm");
    let commas = "JobID,Submit,Elapsed,AllocTRES,JobName\n1,2024-03-01T00:00:00,10:00,billing=4,cpu=4,node=1,foo";
    inspect(commas, "").refused(&[":2:", "without --delimiter"]);
}

#[test]
fn a_task_runs_only_in_its_partitions() {
    let tasks = "work,cores,partition\n10,2,small\n10,2,small\n10,2,\"small,gpu\"\n10,2,\n";
    let table = "name,cores,partitions\nn01,2,all\nn02,2,all small\ng1,4,\"all,gpu\"\n";
    for cluster in [&CONF.replace("DRAIN", "IDLE"), table] {
        let run = run(tasks, cluster, "first-fit");
        assert_eq!(
            (machines(&run), starts(&run)),
            (["n02", "n02", "g1", "n01"].map(String::from).to_vec(), vec![0.0, 10.0, 0.0, 0.0])
        );
    }
}

#[test]
fn too_many_nodes_are_refused_before_they_are_spelled_out() {
    let many: String = (0..20).map(|nth| format!("NodeName=r{nth}n[1-4000000]\n")).collect();
    let listed = "NodeName=n1\n".to_owned() + "PartitionName=p Nodes=n[1-99999999999]\n";
    for (content, line) in [("NodeName=n[1-99999999999] CPUs=1", "file:1"), (&many, "file:2"), (&listed, "file:2")] {
        inspect(content, "").refused(&[line, "limit of 5000000"]);
    }
    inspect("ClusterName=lab\nInclude nodes.conf\n", "").refused(&[
        "file:2",
        "`nodes.conf` is not there",
        "scontrol show nodes",
    ]);
    inspect("NodeName=a\nNodeName= CPUs=2\n", "").refused(&["file:2", "is empty"]);
    inspect("NodeName=a\nNodeName=b CPUs=many\n", "").refused(&["file:2", "`CPUs`"]);
}

#[test]
fn every_public_dump_loads_with_the_reference_figures() {
    let Some((folder, facts)) = traces() else { return };
    let dumps: Vec<_> = facts.iter().filter(|(name, _)| name.starts_with("sacct/")).collect();
    assert!(!dumps.is_empty());
    for (name, entry) in dumps {
        let (sandbox, mut options) = (Sandbox::new(), "inspect --json".to_owned());
        let inspect = |options: &str| finish(sandbox.command(options).arg(folder.join(name)), b"");
        if let Some(columns) = entry["columns"].as_array() {
            inspect(&options).refused(&["no header", "--columns"]);
            options += &format!(" --columns {}", columns.iter().flat_map(Value::as_str).collect::<Vec<_>>().join(","));
        }
        let (got, facts) = (inspect(&options).json(), &entry["facts"]);
        // The reference leaves out the rows that have stray pipes, which hold one more job: 2 CPUs for 56 s.
        let mended = f64::from(facts["malformed_lines"].is_number());
        let fact = |key| facts[key].as_f64().unwrap();
        assert_eq!(
            ["tasks", "core_seconds", "max_cores"].map(|key| got[key].as_f64().unwrap()),
            [fact("usable_jobs") + mended, fact("total_core_seconds") + mended * 112.0, fact("max_cores")],
            "{name}"
        );
        for (ours, theirs) in
            [("cores", "cpu_efficiency"), ("memory", "mem_used_over_requested"), ("time", "time_used_over_requested")]
        {
            let (got, fact) = (&got["use"][ours], &facts[theirs]);
            // The reference also takes the CPU time so far of one job that still runs.
            if name.contains("groningen") && ours == "cores" {
                assert_eq!((&got["tasks"], &fact["n"]), (&10.into(), &11.into()));
            } else if fact.is_object() && mended == 0.0 {
                assert_eq!((&got["tasks"], &got["over"]), (&fact["n"], &fact["above_1"]), "{name} {ours}");
                let medians = [&got["median_ratio"], &fact["median"]].map(|median| median.as_f64().unwrap());
                assert!((medians[0] - medians[1]).abs() <= 5.1e-5, "{name} {ours}: {medians:?}");
            }
        }
    }
}

#[test]
fn every_public_list_of_nodes_loads_with_the_reference_figures() {
    let Some((folder, facts)) = traces() else { return };
    let lists: Vec<_> = facts.iter().filter(|(name, _)| name.starts_with("slurm-nodes/")).collect();
    assert!(!lists.is_empty());
    for (name, entry) in lists {
        let (got, facts) =
            (finish(Sandbox::new().command("inspect --json").arg(folder.join(name)), b"").json(), &entry["facts"]);
        assert_eq!(
            (&got["machines"], got["cores"].as_f64()),
            (&facts["nodes"], facts["total_cpus"].as_f64()),
            "{name}"
        );
    }
}
