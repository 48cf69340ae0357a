//! Every public file loads with its reference figures, or gets a message that names what it lacks.

use serde_json::Value;

use crate::convert::assert_converts;
use crate::support::{Sandbox, finish, traces};

/// The figures of `inspect --json` that a file must have, or else words of its refusal.
fn expected(name: &str, facts: &Value) -> Result<Vec<(&'static str, f64)>, &'static str> {
    let fact = |key: &str| facts[key].as_f64().unwrap_or_else(|| panic!("{name} has no {key}"));
    let same = |pairs: &[(&'static str, &str)]| pairs.iter().map(|&(ours, theirs)| (ours, fact(theirs))).collect();
    Ok(match name.split('/').next().unwrap() {
        "swf" => same(&[("tasks", "usable_jobs"), ("core_seconds", "total_core_seconds"), ("max_cores", "max_cores")]),
        // The reference leaves out the rows that have stray pipes, which hold one more job: 2 CPUs for 56 s.
        "sacct" if facts["malformed_lines"].is_number() => {
            vec![("tasks", fact("usable_jobs") + 1.0), ("core_seconds", fact("total_core_seconds") + 112.0)]
        }
        "sacct" => same(&[("tasks", "usable_jobs"), ("core_seconds", "total_core_seconds")]),
        "slurm-nodes" => same(&[("machines", "nodes"), ("cores", "total_cpus")]),
        "nextflow" => same(&[("tasks", "usable_jobs"), ("total_work", "total_runtime_s")]),
        // Negative run times are taken as zero, and the reference adds them up as they are.
        "dax" if facts["negative_runtime"].is_number() => {
            same(&[("tasks", "tasks"), ("edges", "edges"), ("critical_path", "critical_path_negatives_as_zero_s")])
        }
        "dax" | "wfformat" => same(&[
            ("tasks", "tasks"),
            ("edges", "edges"),
            ("total_work", "total_runtime_s"),
            ("critical_path", "critical_path_s"),
        ]),
        // A list of machines, one for each task, which has the look of a job of a log.
        "etc" if name.ends_with(".sol") => {
            return Err(if name.contains("512") { "SWF has 18" } else { "`work` is missing" });
        }
        "etc" => same(&[("tasks", "tasks")]),
        "alibaba-2018" => {
            let mut figures: Vec<_> = same(&[
                ("tasks", "usable_tasks"),
                ("total_work", "total_runtime_s"),
                ("core_seconds", "total_core_seconds"),
                ("critical_path", "longest_critical_path_s"),
            ]);
            // The reference also counts 112 parents in the last part of a cut name, and 184 edges of skipped rows.
            figures
                .extend([("edges", fact("edges") - 112.0 - 184.0), ("skipped", fact("rows") - fact("usable_tasks"))]);
            figures
        }
        "alibaba-gpu-2023" if name.contains("node_list") => {
            same(&[("machines", "rows"), ("cores", "total_cores"), ("gpus", "gpus")])
        }
        "alibaba-gpu-2023" if facts["usable_jobs"].is_null() => same(&[("tasks", "rows"), ("max_cores", "max_cores")]),
        "alibaba-gpu-2023" => same(&[("tasks", "usable_jobs"), ("core_seconds", "total_core_seconds")]),
        "power" => return Err("`cores` is missing"),
        _ => panic!("nothing is expected of {name}"),
    })
}

#[test]
fn every_file_loads_with_the_reference_figures_or_is_told_what_it_lacks() {
    let Some((folder, facts)) = traces() else { return };
    let folders =
        std::fs::read_dir(&folder).unwrap().flatten().filter_map(|entry| std::fs::read_dir(entry.path()).ok());
    let files: Vec<_> = folders.flatten().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(files.len(), facts.len());
    for file in files {
        let name = file.strip_prefix(&folder).unwrap().to_str().unwrap();
        let inspect = |flags: &str| finish(Sandbox::new().command(&format!("inspect --json {flags}")).arg(&file), b"");
        let mut output = inspect("");
        if let Some(columns) = facts[name]["columns"].as_array() {
            output.refused(&["no header", "--columns"]);
            output =
                inspect(&format!("--columns {}", columns.iter().flat_map(Value::as_str).collect::<Vec<_>>().join(",")));
        }
        match expected(name, &facts[name]["facts"]) {
            Err(words) => output.refused(&[words]),
            Ok(figures) => {
                let got = output.json();
                for (key, figure) in figures {
                    // The reference has whole core-seconds, and times to three decimals.
                    let slack = if key == "core_seconds" { 0.5 } else { 1e-3 };
                    assert!(
                        (got[key].as_f64().unwrap() - figure).abs() <= slack,
                        "{name} {key}: {}, not {figure}",
                        got[key]
                    );
                }
            }
        }
    }
}

#[test]
fn the_public_files_convert_to_tables_that_simulate_alike() {
    let Some((folder, facts)) = traces() else { return };
    for (name, entry) in &facts {
        // The longest logs take long in a test build, and are no different.
        let is_long = entry["facts"]["rows"].as_u64().is_some_and(|rows| rows > 30_000);
        // That one is of two clusters.
        if !is_long
            && !name.contains("buffalo-multiline")
            && entry["columns"].is_null()
            && expected(name, &entry["facts"]).is_ok()
        {
            let losses = assert_converts(&folder.join(name), &["-p easy --enforce"]);
            assert!(
                losses.iter().all(|loss| ["labels", "features", "slurm.conf"].iter().any(|word| loss.contains(word))),
                "{name}: {losses:?}"
            );
        }
    }
}
