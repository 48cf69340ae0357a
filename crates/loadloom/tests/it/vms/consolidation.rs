//! The rounds of `consolidate` and of `loom`, on small and generated days.

use loadloom::{Cluster, Consolidate, Run, Simulation, Workload};

use super::joules;
use crate::support::{Sandbox, assert_close, checked};

/// Hosts of 1000, on which the VMs of 1000 begin one each. A migration takes 10 s.
fn day(rows: &str) -> Simulation {
    let hosts = "role,count,cores,speed,sharing,bandwidth,idle_watts,peak_watts\nhost,4,1,1000,time,20,100,200";
    let vms = rows.lines().map(|row| format!("{row},1000,100\n"));
    let vms = Workload::parse(format!("id,time,used_cores,speed,memory\n{}", String::from_iter(vms))).unwrap();
    Simulation::new(&vms).cluster(&Cluster::parse(hosts).unwrap())
}

fn migrations(run: &Run) -> Vec<(f64, usize, usize)> {
    run.run.outcome.migrations().map(|(time, vm, _, to)| (time, vm.index(), to.index())).collect()
}

#[test]
fn a_round_empties_the_least_used_host_and_relieves_an_overloaded_one() {
    let set_up = day("a,0,0.2\na,300,0.7\nb,0,0.4\nb,300,0.4");
    let run = checked(&set_up, "consolidate:detect=thr");
    // At 300 s the two want 1100, and `b`, which came first, goes to the first host that is off.
    assert_eq!(migrations(&run), [(0.0, 0, 1), (300.0, 1, 0)]);
    let watts = [(120.0 + 142.0, 10.0), (160.0, 290.0), (200.0 + 104.0, 10.0), (170.0 + 140.0, 290.0)];
    // The rounds find two hosts on, and then one that is overloaded. `b` then gets 0.9 / 1.1 of its 400.
    let (slatah, pdm) = (30.0 / 910.0, (20.0 + 400.0 * (1.0 - 0.9 / 1.1)) * 10.0 / (1700.0 * 300.0));
    let metrics = run.metrics();
    assert_close(
        &[joules(&run), metrics.slatah.unwrap(), metrics.pdm.unwrap(), metrics.overloaded_share.unwrap()],
        &[watts.iter().map(|(watts, seconds)| watts * seconds).sum(), slatah, pdm, 1.0 / 3.0],
    );
    // 600 and then 1000 are served, and 1100 once `b` has arrived, at 0.2 J each.
    assert_close(&[metrics.energy_lower_bound.unwrap()], &[0.2 * (600.0 * 300.0 + 1000.0 * 10.0 + 1100.0 * 290.0)]);
    assert_close(&[joules(&checked(&set_up, "consolidate:detect=none"))], &[300.0 * (120.0 + 170.0) + 600.0 * 140.0]);
}

#[test]
fn free_waking_prefers_a_host_that_is_off() {
    // `a` joins `b`, and `c` stays alone. At 300 s `b` has to leave, and adds 10 W beside `c` or 110 W on its own.
    let set_up = day("a,0,0.05\na,300,0.75\nb,0,0.1\nb,300,0.1\nc,0,0.78\nc,300,0.5");
    let second = |policy| migrations(&checked(&set_up, policy))[1];
    assert_eq!(
        [second("consolidate:detect=thr"), second("consolidate:detect=thr,waking=free")],
        [(300.0, 1, 2), (300.0, 1, 0)]
    );
}

#[test]
fn a_vm_ends_at_two_zero_samples_only_when_asked() {
    let set_up = day("a,0,0.5\na,300,0\na,600,0.5\na,900,0\na,1200,0\na,1500,0.5");
    let makespan = |set_up: Simulation| checked(&set_up, "consolidate").metrics().makespan;
    assert_eq!(
        [makespan(set_up.clone()), makespan(set_up.option("end_idle_vms", true).unwrap())],
        [Some(1800.0), Some(900.0)]
    );
}

fn generated(count: usize) -> String {
    Sandbox::new().run(&format!("generate vms --count {count}")).ok().stdout
}

#[test]
fn each_part_can_be_replaced() {
    let set_up = Simulation::new(&Workload::parse(generated(40)).unwrap());
    let built_in = || "consolidate:detect=thr,safety=0.7,select=mu".parse::<Consolidate<'_>>().unwrap();
    let moves = |mut policy: Consolidate<'_>| migrations(&set_up.run_policy(&mut policy).unwrap());
    fn least(values: impl Iterator<Item = f64>) -> Option<usize> {
        values.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map(|(at, _)| at)
    }
    let expected = moves(built_in());
    assert!(expected.len() > 100);
    assert_eq!(moves(built_in().detect(|host| host.utilisation() > 0.7)), expected);
    assert_eq!(
        moves(built_in().select(|vms| least(vms.iter().map(|vm| vm.demand() / vm.capacity())).unwrap())),
        expected
    );
    let by_power = built_in().place(|vm, hosts| {
        let before =
            |host: &loadloom::HostLoad<'_>| if host.vms().is_empty() { 0.0 } else { host.watts(host.demand()) };
        least(hosts.iter().map(|host| ((host.watts(host.demand() + vm.demand()) - before(host)) * 1e8).round().abs()))
    });
    assert_eq!(moves(by_power), expected);
    assert_ne!(moves(built_in().place(|_, hosts| Some(hosts.len() - 1))), expected);
}

#[test]
fn no_policy_sees_a_sample_before_its_time() {
    const CHANGED: f64 = 12_000.0;
    let table = generated(30);
    let busier = table.lines().map(|row| match Vec::from_iter(row.split(',')) {
        cells if cells[1].parse().is_ok_and(|time: f64| time >= CHANGED) => {
            format!("{},{},0.9,{}\n", cells[0], cells[1], cells[3..].join(","))
        }
        _ => format!("{row}\n"),
    });
    let [usual, changed] =
        [table.clone(), busier.collect()].map(|table| Simulation::new(&Workload::parse(table).unwrap()));
    for policy in ["loom:objective=energy", "consolidate", "consolidate:detect=mad,select=mc"] {
        let [usual, changed] = [&usual, &changed].map(|set_up| migrations(&checked(set_up, policy)));
        let before = |moves: &[(f64, usize, usize)]| Vec::from_iter(moves.iter().copied().filter(|it| it.0 < CHANGED));
        assert!(before(&usual) == before(&changed) && before(&usual).len() > 10, "{policy}");
        assert!(changed.iter().any(|it| it.0 == CHANGED), "{policy}");
    }
}

#[test]
fn compare_needs_only_the_day_and_reports_the_hosts() {
    let folder = Sandbox::new().with("day.csv", generated(30));
    let said = folder.run("compare day.csv --check --export out").prose();
    for words in ["30 VMs on 800 hosts (the benchmark's hosts)", "migrations", "SLAV", "more than the lower bound"] {
        assert!(said.contains(words), "{said}");
    }
    assert!(!said.contains("mean wait") && !said.contains("fcfs"), "{said}");
    assert!(folder.read("out/host-load.svg").contains("Migration"));
}
