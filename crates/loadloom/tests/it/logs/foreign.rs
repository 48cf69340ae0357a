//! What is said of files that are in none of the formats.

use super::inspect;
use crate::support::{Sandbox, finish};

#[test]
fn a_foreign_file_is_told_what_it_looks_like_and_what_is_read() {
    for (content, looks) in [
        (r#"{"name": "x", "version": "1"}"#, "JSON"),
        ("[\n  {\"id\": 1, \"seconds\": 5}\n]", "JSON"),
        (r#"{"errors": [], "jobs": [{"job_id": 1, "job_state": ["RUNNING"]}]}"#, "`squeue --json`"),
        ("<?xml version='1.0'?>\n<platform version=\"4.1\"/>", "SimGrid"),
        ("<!DOCTYPE html>\n<html><body>Not found</body></html>", "web page"),
        ("apiVersion: v1\nkind: List\n", "YAML"),
        ("NAME   READY   STATUS    RESTARTS   AGE\nweb-0  1/1     Running   0          5d", "table of pods"),
        ("JOBID PARTITION NAME USER ST TIME NODES NODELIST(REASON)\n1 main a ann R 0:05 1 n1", "`squeue`"),
        (
            "JobId=1 JobName=a\n   UserId=ann(1000) GroupId=lab(100)\n   NumCPUs=1 TRES=cpu=1,mem=1G",
            "scontrol show job",
        ),
        ("[2024-05-01T00:00:00.123] _job_complete: JobId=1 WEXITSTATUS 0", "log of messages"),
        ("Job Id: 1.head\n    Job_Name = a\n    job_state = R", "qstat -f"),
        ("==========\nqname        all.q\njobnumber    1", "qacct -j"),
        ("\"JOB_NEW\" \"10.1\" 1714521600 1 1000", "lsb.events"),
        ("[server]\nport = 80", "settings or a log"),
        ("id   work\na    60", "spaces between its columns"),
        ("Dear all, the cluster will be down on Monday.\nThanks!", "the first row has `Dear all`"),
        ("The cluster will be down on Monday.\nThanks!", "no table"),
    ] {
        let said = inspect(content);
        assert!(!said.stderr.contains("TOML"), "{said:?}");
        said.refused(&["file:1:", looks, "Loadloom reads tables"]);
    }
}

#[test]
fn a_table_gets_a_line_of_columns_that_works() {
    for (table, core_seconds) in [("Sample;Took;CPU limit\na;60;2\nb;30;1", 150.0), ("a,5,60\nb,9,30", 90.0)] {
        let folder = Sandbox::new().with("file", table);
        let said = folder.run("inspect file").stderr;
        let columns = said.split("--columns '").nth(1).and_then(|rest| rest.split('\'').next()).expect(&said);
        let got = finish(folder.command("inspect file --json --columns").arg(columns), b"").json();
        assert_eq!(got["core_seconds"], core_seconds, "{columns}");
    }
}

#[test]
fn time_limits_that_look_like_minutes_are_pointed_out() {
    for (heading, is_doubted) in [("wall_limit", true), ("wall_limit (min)", false)] {
        let said = inspect(&format!("work,{heading}\n{}", "600,15\n".repeat(20))).ok().stderr;
        assert_eq!(said.contains("as if those were minutes"), is_doubted, "{said}");
    }
}
