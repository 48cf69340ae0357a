//! The crates against the table in docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use crate::support::{finish, project};

type Uses = BTreeMap<String, BTreeSet<String>>;

fn short(package: &serde_json::Value) -> String {
    package["name"].as_str().unwrap().trim_start_matches("loadloom-").to_owned()
}

#[test]
fn the_crates_use_each_other_exactly_as_the_page_says() {
    let page = std::fs::read_to_string(project("docs/architecture.md")).unwrap();
    let quoted = |cell: &str| cell.split('`').skip(1).step_by(2).map(str::to_owned).collect::<BTreeSet<_>>();
    let rows = page.lines().skip_while(|line| !line.starts_with("| Crate |")).skip(2);
    let rows = rows.take_while(|line| line.starts_with('|')).map(|line| line.split('|').collect::<Vec<_>>());
    let said: Uses = rows.map(|cells| (quoted(cells[1]).pop_first().unwrap(), quoted(cells[3]))).collect();

    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]).current_dir(project(""));
    let metadata = finish(&mut cargo, b"").json();
    let uses = |package: &serde_json::Value| {
        let dependencies = package["dependencies"].as_array().unwrap().iter();
        dependencies.filter(|used| used["path"].is_string() && used["kind"] != "dev").map(short).collect()
    };
    let found: Uses = metadata["packages"].as_array().unwrap().iter().map(|one| (short(one), uses(one))).collect();
    assert_eq!(found, said);
}

#[test]
fn the_default_build_needs_neither_python_nor_a_kubernetes_client() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["tree", "--offline", "--locked", "--prefix=none", "--edges=normal,build,dev"]).current_dir(project(""));
    let tree = finish(&mut cargo, b"").ok().stdout;
    let crates: BTreeSet<&str> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(crates.contains("clap") && !crates.contains("pyo3") && !crates.contains("kube"), "{crates:?}");
}
