//! VMs on hosts, and equations 4 to 7 of the hybrid paper.

use serde_json::{Value, json};

use crate::support::{Sandbox, finishes, run};

#[test]
fn equations_4_and_5_give_the_end_under_space_sharing() {
    // 4 cores of 500 MIPS: cap = 2000 / 4. 30,000 instructions on 3 cores are 10,000 of work, and end at
    // 2 + 30000 / (500 × 3) = 22 s. The next, of 8,000 on 2 cores, starts then: 22 + 8000 / (500 × 2) = 30 s.
    assert_eq!(
        finishes(&run("submit,work,cores\n2,10000,3\n2,4000,2", "cores,speed\n4,500", "round-robin")),
        [22.0, 30.0]
    );
}

#[test]
fn equations_6_and_7_give_the_end_under_time_sharing() {
    // Tasks of 3 and 2 cores: cap = 2000 / max(5, 4) = 400, so 12,000 and 8,000 instructions both end at
    // 2 + 12000 / (400 × 3) = 12 s. With 3 cores in all, cap = 2000 / max(3, 4) = 500, and 2 + 12000 / (500 × 3) = 10 s.
    let machine = "cores,speed,sharing\n4,500,time";
    assert_eq!(finishes(&run("submit,work,cores\n2,4000,3\n2,4000,2", machine, "round-robin")), [12.0, 12.0]);
    assert_eq!(finishes(&run("submit,work,cores\n2,4000,3", machine, "round-robin")), [10.0]);
}

#[test]
fn a_time_shared_host_slows_its_vms_only_while_they_want_more_than_it_has() {
    let cluster =
        |sharing| format!("role,name,cores,speed,sharing\nvm,a,2,,{sharing}\nvm,b,2,,space\nhost,h,2,10,time");
    let tasks = "work,machine\n100,a\n100,a\n100,a\n100,a\n100,b\n100,b";
    // Four busy cores on two: the first wave takes 20 s, and `a` then has the host to itself for 10 s.
    assert_eq!(finishes(&run(tasks, &cluster("space"), "pinned")), [20.0, 20.0, 30.0, 30.0, 20.0, 20.0]);
    // The four tasks of `a` go at a quarter until 20 s, and their other half at a half.
    assert_eq!(finishes(&run(tasks, &cluster("time"), "pinned")), [30.0, 30.0, 30.0, 30.0, 20.0, 20.0]);
}

fn hosts_of(rule: &str) -> Value {
    let cluster = format!(
        "[[machine]]\nname = \"vm\"\ncount = 3\ncores = 2\nhost = \"{rule}\"\n[[host]]\nname = \"big\"\ncores = 7\n[[host]]\nname = \"small\"\ncores = 4\n"
    );
    let result = Sandbox::new().with("t", "work\n1").with("c", cluster).run("simulate t --cluster c --json").json();
    result["machines"].as_array().unwrap().iter().map(|vm| vm["host"].clone()).collect()
}

#[test]
fn each_rule_places_vms_as_it_says() {
    assert_eq!(hosts_of("first-fit"), json!(["big", "big", "big"]));
    assert_eq!(hosts_of("best-fit"), json!(["small", "small", "big"]));
    assert_eq!(hosts_of("spread"), json!(["big", "big", "small"]));
    assert_eq!(hosts_of("big"), json!(["big", "big", "big"]));
}

#[test]
fn a_vm_that_fits_no_host_is_an_error_at_its_line() {
    for (rows, words) in [
        (
            "host,h,1,4,,space,\nvm,v,3,2,,,",
            "c:3: the VM `v-3` fits no host: it needs 2 cores, and at most 0 cores are left",
        ),
        ("host,h,1,4,100,time,\nvm,v,3,2,40,,", "c:3: the VM `v-3` fits no host"),
        ("host,h,1,4,,time,\nvm,v,1,5,,,", "c:3: the VM `v` fits no host"),
        ("host,h,2,4,,,\nvm,v,3,2,,,h-2", "does not fit its host `h-2`"),
        ("host,h,1,4,,,\nvm,v,1,1,,,spraed", "did you mean `spread`?"),
        ("vm,v,1,1,,,h", "has no hosts"),
    ] {
        Sandbox::new()
            .with("c", format!("role,name,count,cores,memory,sharing,host\n{rows}"))
            .run("inspect c")
            .refused(&[words]);
    }
}

#[test]
fn results_are_given_per_vm_and_per_host() {
    let sandbox = Sandbox::new().with("t", "work,machine\n10,m1\n5,m2\n4,m3");
    sandbox.run("generate cluster --count 4 --cores 1 --vms-per-host 2 -o c").ok();
    let result = sandbox.run("simulate t --cluster c --policy pinned --json").json();
    let column =
        |list: &str, key: &str| result[list].as_array().unwrap().iter().map(|row| row[key].clone()).collect::<Value>();
    assert_eq!(column("machines", "utilisation"), json!([1.0, 0.5, 0.4, 0.0]));
    assert_eq!(
        [column("hosts", "utilisation"), column("hosts", "tasks"), column("hosts", "vms")],
        [json!([0.75, 0.2]), json!([2, 1]), json!([2, 2])]
    );
    assert!(sandbox.run("simulate t --cluster c").ok().stdout.contains("h2"));
}
