//! Links between sites, inputs that lie at a site, and each site's electricity.

use loadloom::Cluster;

use super::cost;
use crate::support::{Sandbox, assert_close, checked, machines, run, simulation, starts};

const EDGE: &str = "role,name,site,to_site,cores,speed,bandwidth,latency,price_per_gib\n,near,town,,4,1,,,\n,far,cloud,,4,10,,,\nlink,,town,cloud,,,128,1,0.5";

#[test]
fn transfers_share_the_link_between_their_sites_and_pay_for_it() {
    // Both get 64 MiB/s until the first is there.
    let tasks = "work,input_size,input_site,machine\n10,1GiB,town,far\n10,2GiB,town,far\n10,2GiB,town,near";
    let run = run(tasks, EDGE, "pinned");
    assert_close(&[starts(&run), vec![cost(&run)]].concat(), &[17.0, 25.0, 0.0, 1.5]);
}

#[test]
fn racks_share_their_uplinks() {
    let racks = "role,name,site,cores,bandwidth\n,a,r1,2,\n,b,r2,1,\n,c,r3,1,\n,d,r1,1,\nsite,r1,,,10\nsite,r2,,,100";
    let tasks = "id,work,output,after,machine\np,1,100,,a\nx,1,,p,b\ny,1,,p,c\nz,1,,p,d";
    assert_close(&starts(&run(tasks, racks, "pinned")), &[0.0, 21.0, 21.0, 1.0]);
}

#[test]
fn a_task_is_offloaded_only_if_that_repays_its_input() {
    for policy in ["loom", "earliest-finish"] {
        assert_eq!(
            machines(&run("work,input_size,input_site\n5,1GiB,town\n50,1GiB,town", EDGE, policy)),
            ["near", "far"]
        );
    }
}

const GRIDS: &str = "name,site,cores,idle_watts,peak_watts,electricity_price,carbon_intensity\n\
                     a,north,1,0,1000,0=0.30 2h=0.10 4h=0.30,500\nb,south,1,0,1000,0.20,0=400 6h=50";

#[test]
fn each_site_has_its_own_tariffs() {
    let run = run("work,machine\n3h,a\n1h,b", GRIDS, "pinned");
    assert_close(&[cost(&run), run.metrics().carbon_grams.unwrap()], &[0.9, 1900.0]);
}

#[test]
fn shift_moves_work_with_slack_to_where_and_when_it_is_cheap_or_clean() {
    let set_up = simulation("work,deadline\n1h,\n1h,10h\n1h,10h\n1h,10h", GRIDS);
    let hours = |run: &loadloom::Run| Vec::from_iter(starts(run).iter().map(|start| start / 3600.0));
    let (cheap, clean) = (checked(&set_up, "shift"), checked(&set_up, "shift:objective=carbon"));
    assert_eq!((hours(&cheap), machines(&cheap).concat()), (vec![0.0, 2.0, 3.0, 1.0], "baab".to_owned()));
    assert_eq!((hours(&clean), machines(&clean).concat()), (vec![0.0, 6.0, 7.0, 8.0], "bbbb".to_owned()));
    assert_eq!(set_up.compare(&[], Some("carbon")).unwrap().results().next().unwrap().policy, "shift:objective=carbon");
}

#[test]
fn slips_in_sites_are_refused() {
    for (cluster, words) in [
        ("role,site,to_site,cores\n,town,,1\n,cloud,,1\nlink,town,clod,", "did you mean `cloud`"),
        ("site,cores,electricity_price\na,1,0.1\na,1,0.2", "another `electricity_price`"),
        ("cores,electricity_price\n1,0.1", "names no `site`"),
        ("site,cores,carbon_intensity\na,1,2h=1 1h=2", "do not rise"),
        ("role,cores,rented\nhost,4,\nvm,1,true", "a cluster with hosts"),
        ("cores,rented,billing_period\n1,true,0", "too short"),
    ] {
        let error = Cluster::read(Sandbox::new().with("c.csv", cluster).path("c.csv")).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let sandbox = Sandbox::new().with("c.csv", EDGE).with("t.csv", "work,input_size,input_site\n1,5,twon");
    sandbox.run("simulate t.csv --cluster c.csv").refused(&["t.csv:2", "did you mean `town`"]);
}
