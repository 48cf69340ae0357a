//! Traces of VMs, as folders, archives and tables.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::Sandbox;

fn with_files(files: &[(&str, &str)]) -> Sandbox {
    let folder = Sandbox::new();
    for (name, content) in files {
        std::fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
        std::fs::write(folder.path(name), content).unwrap();
    }
    folder
}

fn figures(folder: &Sandbox, input: &str) -> Value {
    folder.run(&format!("simulate {input} -p consolidate:detect=none --check --json")).json()
}

#[test]
fn a_planetlab_day_is_the_same_as_a_folder_an_archive_and_a_table() {
    let long = format!("day/{}", "b".repeat(120));
    let folder = with_files(&[
        (&format!("{long}1"), "\u{feff}0\r\n93\r\n\r\n"),
        ("day/a", "100\n50\n"),
        (&format!("{long}0"), "10\n10"),
        ("day/.DS_Store", "x"),
    ]);
    let expected = figures(&folder, "day");
    // VMs of 2500, 2000 and 1000. The first two share a G5, which is at 2700 and 1450 of 5320. The third is on a G4, at 0 and 25%.
    let watts = [116.0 + 5.0 * (2700.0 / 532.0 - 5.0), 101.0 + 4.0 * (1450.0 / 532.0 - 2.0), 86.0, 94.3];
    assert!(
        (expected["energy_joules"].as_f64().unwrap() - 300.0 * watts.iter().sum::<f64>()).abs() < 1e-6,
        "{}",
        expected["energy_joules"]
    );
    for (name, format) in [("gnu.tar.gz", "--format=gnu"), ("pax.tgz", "--format=pax")] {
        let packed = Command::new("tar")
            .args([format, "--exclude=.DS_Store", "-czf", name, "day"])
            .current_dir(folder.path(""))
            .status();
        assert!(packed.unwrap().success());
        assert_eq!(figures(&folder, name), expected, "{name}");
    }
    folder.run("convert day -o tasks.csv --cluster-output machines.csv").ok();
    assert_eq!(figures(&folder, "tasks.csv -c machines.csv"), expected);
    assert_eq!(folder.run("inspect day --json").json()["format"], "planetlab");
}

#[test]
fn a_fault_in_a_day_names_its_file_and_line() {
    for (second, words) in [
        (("day/b", "5\n101\n"), "day/b:2: `101` is no percentage"),
        (("day/b", "5\n\n6\n"), "day/b:2: a sample is missing"),
        (("day/b", ""), "day/b:1: the file has no samples"),
        (("day/other/a", "5\n"), "several days"),
    ] {
        with_files(&[("day/a", "1\n2\n"), second]).run("inspect day").refused(&[words]);
    }
}

const BITBRAINS: &str = "Timestamp [ms];\tCPU cores;\tCPU capacity provisioned [MHZ];\tCPU usage [MHZ];\tCPU usage [%];\t\
    Memory capacity provisioned [KB];\tMemory usage [KB];\tDisk read throughput [KB/s]\n";

#[test]
fn bitbrains_files_of_one_vm_are_joined_and_a_vm_comes_with_its_first_row() {
    let file = |rows: &[(u32, f64)]| {
        let row = |&(time, mhz): &(u32, f64)| {
            format!("{};\t4;\t11704.0;\t{mhz};\t0;\t6.7108864E7;\t1048576.0;\t0.0\n", 1_376_314_846 + time)
        };
        BITBRAINS.to_owned() + &String::from_iter(rows.iter().map(row))
    };
    let files = [
        ("t/2013-8/1.csv", file(&[(0, 2926.0), (300, 5852.0)])),
        ("t/2013-9/1.csv", file(&[(600, 0.0)])),
        ("t/2013-9/2.csv", file(&[(600, 1463.0)])),
    ];
    let folder = with_files(&Vec::from_iter(files.iter().map(|(name, text)| (*name, &text[..]))));
    assert_eq!(
        folder.run("convert t").ok().stdout,
        "id,submit,work,estimate,cores,memory,machine,fixed_duration,use_steps\n\
         1,1376314846,900,900,4,65536,1,true,0=1/1024 300=2 600=0\n2,1376315446,300,300,4,65536,2,true,0=0.5/1024\n"
    );
    // One host of 32 cores, at 100 W and 300 / 32 W for each busy core.
    assert_eq!(figures(&folder, "t")["energy_joules"], 900.0 * 100.0 + 300.0 * 3.5 * 300.0 / 32.0);
    assert_eq!(folder.run("inspect t/2013-9/2.csv --json").json()["format"], "bitbrains");
}

#[test]
fn the_machines_of_a_cluster_without_vms_become_the_hosts() {
    let folder = with_files(&[
        ("day/a", "100\n"),
        ("plain", "name,cores,speed,idle_watts,peak_watts\nbox,2,2500,100,200"),
        (
            "hosts",
            "role,name,cores,speed,sharing,memory_overcommit,idle_watts,peak_watts\nhost,box,2,2500,time,2,100,200",
        ),
        ("slow", "name,cores,speed\nbox,2,2000"),
    ]);
    for cluster in ["plain", "hosts"] {
        let result = figures(&folder, &format!("day -c {cluster}"));
        assert_eq!((&result["energy_joules"], &result["machines"][0]["host"]), (&json!(45_000.0), &json!("box")));
    }
    assert!(folder.run("simulate day -c plain").ok().stderr.contains("no host has `sharing` = time"));
    folder.run("simulate day -c slow").refused(&["slow", "the VM `a` could never run"]);
}
