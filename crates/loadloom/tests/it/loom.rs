//! The default policy: each of its parts on a case worked out by hand, and its goals on the logs and set-ups.

use loadloom::{Cluster, MissingEstimates, Preemption, Run, Simulation, Workload};
use proptest::prelude::*;

use crate::properties::config;
use crate::support::{Sandbox, checked, finishes, machines, project, run, set_up, simulation, starts, traces};

const MAKESPAN: &str = "loom:objective=makespan";
const ENERGY: &str = "loom:objective=energy";

fn makespan(run: &Run) -> f64 {
    run.metrics().makespan.unwrap()
}

fn joules(run: &Run) -> f64 {
    run.metrics().energy_joules.unwrap()
}

#[test]
fn it_is_the_default() {
    assert_eq!(Sandbox::new().with("t", "work\n1").run("simulate t --json").json()["policy"], "loom");
}

#[test]
fn a_batch_goes_by_priority_and_then_from_the_smallest_up() {
    // With 10 s added, the times are 110, 30, 40 and 210. The third needs the whole cluster, which is free only rarely.
    let tasks = "work,cores,memory,priority\n100,1,6,0\n20,1,6,0\n30,4,6,0\n200,1,6,1";
    assert_eq!(starts(&run(tasks, "cores,memory\n4,10", "loom")), [250.0, 230.0, 200.0, 0.0]);
}

#[test]
fn it_learns_whose_estimates_are_too_long() {
    // All ask for 1,000 s or 900 s, and ann's first task took 10. Her second then passes bob's shorter estimate.
    let tasks = "submit,user,work,estimate\n0,ann,10,1000\n20,bob,900,900\n20,ann,10,1000";
    assert_eq!(starts(&run(tasks, "cores\n1", "loom")), [0.0, 30.0, 20.0]);
    assert_eq!(starts(&run(tasks, "cores\n1", "loom:without=learning")), [0.0, 20.0, 920.0]);
}

#[test]
fn a_stream_of_small_tasks_does_not_starve_a_wide_one() {
    // One of the two cores is always taken, until the last small task ends at 1,005 s.
    let small: String = (0..200).map(|at| format!("{},10,1\n", 5 * at)).collect();
    let tasks = format!("submit,work,cores\n1,10,2\n{small}");
    assert_eq!(starts(&run(&tasks, "cores\n2", "loom"))[0], 10.0);
    assert_eq!(starts(&run(&tasks, "cores\n2", "loom:without=guard"))[0], 1005.0);
}

#[test]
fn backfilling_goes_by_the_given_estimate_and_not_the_learned_one() {
    // The wide task has a reservation at 120 s. Ann's task would end long before, and is expected to, but says 1,000 s.
    let tasks = "submit,user,work,estimate,cores\n0,ann,1,1000,1\n20,bob,100,100,1\n21,bob,10,10,2\n22,ann,1,1000,1\n23,bob,50,50,1";
    assert_eq!(starts(&run(tasks, "cores\n2", "loom")), [0.0, 20.0, 120.0, 130.0, 23.0]);
}

#[test]
fn no_room_is_kept_behind_a_service() {
    let tasks = "submit,work,cores\n0,400d,1\n1,400d,2\n2,400d,1";
    assert_eq!(starts(&run(tasks, "cores\n2", "loom"))[2], 2.0);
}

#[test]
fn in_a_workflow_the_longest_path_goes_first() {
    // Another task is running, so the workflow is not planned.
    let tasks = "id,submit,work,after\nother,0,35,\na,1,10,\nb,1,10,\nc,1,10,\nd,1,20,c\nz,1,0,a b d";
    assert_eq!(starts(&run(tasks, "cores\n3", "loom")), [0.0, 1.0, 11.0, 1.0, 11.0, 31.0]);
    assert_eq!(starts(&run(tasks, "cores\n3", "loom:without=rank")), [0.0, 1.0, 1.0, 11.0, 21.0, 41.0]);
}

#[test]
fn a_task_avoids_the_machine_that_would_slow_it() {
    // On `fast` the first would run at 1.5 / (0.9 + 0.8) and the second at 1.5 / (0.9 + 0.2); on `slow`, both at 1.
    let cluster = "name,cores,io,speed,sharing,background_io\nfast,1,100,1.5,time,90\nslow,1,100,1,time,0";
    assert_eq!(machines(&run("work,cores,io\n10,0.5,80", cluster, "loom")), ["slow"]);
    assert_eq!(machines(&run("work,cores,io\n10,0.5,20", cluster, "loom")), ["fast"]);
}

#[test]
fn a_task_without_a_gpu_leaves_the_cores_beside_one_free() {
    let (tasks, cluster) = ("submit,work,cores,gpus\n0,100,4,0\n1,100,4,1", "name,cores,gpus\ngpu,4,1\ncpu,8,0");
    assert_eq!(starts(&run(tasks, cluster, "loom")), [0.0, 1.0]);
    assert_eq!(starts(&run(tasks, cluster, "loom:without=packing")), [0.0, 100.0]);
}

#[test]
fn for_energy_a_task_joins_the_machine_that_stays_on_anyway() {
    // Each machine has one core free at 1 s. `b` is on until 100 s anyway, and `a` only until 10 s.
    let tasks = "submit,work,cores\n0,10,3\n0,100,3\n1,90,1";
    let set_up = simulation(tasks, "name,cores,idle_watts,peak_watts\na,4,100,140\nb,4,100,140").power_off_after(0.0);
    let run = checked(&set_up, ENERGY);
    assert_eq!(machines(&run), ["a", "b", "b"]);
    assert_eq!(joules(&run), 100.0 * 110.0 + 10.0 * (30.0 + 300.0 + 90.0));
}

#[test]
fn for_energy_a_machine_goes_off_once_it_has_idled_away_one_boot() {
    // A boot takes 20 s × 150 W, which is 30 s of idling. Busy 10 s, idle 30, off 60, booting 20, busy 10.
    let machine = "cores,idle_watts,peak_watts,boot_time,boot_watts\n1,100,200,20,150";
    let run = run("submit,work\n0,10\n100,10", machine, ENERGY);
    assert_eq!((starts(&run), joules(&run)), (vec![0.0, 120.0], 2000.0 + 3000.0 + 3000.0 + 2000.0));
}

#[test]
fn energy_needs_watts() {
    Sandbox::new().with("t", "work\n1").run(&format!("simulate t -p {ENERGY}")).refused(&["energy", "peak_watts"]);
}

#[test]
fn a_plan_finds_the_split_that_longest_first_misses() {
    // 30 + 30 and 20 + 20 + 20, where the longest first makes 30 + 20 + 20.
    let tasks = "work\n30\n30\n20\n20\n20";
    assert_eq!(makespan(&run(tasks, "count,cores\n2,1", MAKESPAN)), 60.0);
    assert_eq!(makespan(&run(tasks, "count,cores\n2,1", &format!("{MAKESPAN},without=plan"))), 70.0);
}

#[test]
fn a_task_of_a_workflow_waits_for_the_fast_machine() {
    // `b` and `c` take 10 s each on the fast machine, and 100 s on the slow one.
    let (tasks, cluster) = ("id,work,after\na,10,\nb,100,a\nc,100,a", "cores,speed\n1,10\n1,1");
    assert_eq!(makespan(&run(tasks, cluster, "loom")), 21.0);
    // Where the cluster is shared with another workflow there is no plan, and the task waits all the same.
    let shared = "id,submit,work,after\nx,0,10000,\na,1,10,\nb,1,100,a\nc,1,100,a";
    let end_of_last = |policy| finishes(&run(shared, "cores,speed\n2,10\n1,1", policy))[3];
    assert_eq!(["loom", "loom:without=patience"].map(end_of_last), [22.0, 102.0]);
}

#[test]
fn compare_gives_it_the_objective_that_it_ranks_by() {
    let sandbox = Sandbox::new().with("t", "work\n1\n2").with("c", "cores,idle_watts,peak_watts\n1,1,2");
    for (options, own) in [("", MAKESPAN), ("--objective energy_joules", ENERGY), ("--objective mean_wait", "loom")] {
        let results = sandbox.run(&format!("compare t -c c {options} --json")).json()["results"].take();
        let names = results.as_array().unwrap().iter().map(|result| result["policy"].as_str().unwrap());
        assert_eq!(names.filter(|name| name.starts_with("loom")).collect::<Vec<_>>(), [own]);
    }
}

#[test]
fn a_plan_is_given_up_when_the_estimates_prove_wrong() {
    // The plan has ten tasks for each machine, which would make 109 s. One machine does all the short ones instead.
    let tasks = format!("work,estimate\n100,50\n{}", "1,50\n".repeat(19));
    assert!(makespan(&run(&tasks, "count,cores\n2,1", MAKESPAN)) <= 101.0);
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn a_planned_workflow_is_never_longer_than_under_heft_peft_or_hybrid(
        tasks in prop::collection::vec((0..40u32, 1..5u32, 0..300u32, prop::collection::btree_set(0..30usize, 0..3)), 2..30),
        cluster in prop::collection::vec((1..4u32, 1..4u32, 1..50u32), 1..5),
    ) {
        let row = |(at, (work, cores, output, parents)): (usize, &(_, _, _, std::collections::BTreeSet<usize>))| {
            let parents: Vec<String> = parents.range(..at).map(|parent| format!("t{parent}")).collect();
            format!("t{at},{work},{cores},{output},{}\n", parents.join(" "))
        };
        let tasks: String = tasks.iter().enumerate().map(row).collect();
        let cluster: String = cluster.iter().map(|(cores, speed, link)| format!("{cores},{speed},{link}\n")).collect();
        let set_up = simulation(&format!("id,work,cores,output,after\n{tasks}"), &format!("cores,speed,bandwidth\n{cluster}"));
        let length = |policy| checked(&set_up, policy).metrics().makespan.unwrap_or(0.0);
        let (own, best) = (length(MAKESPAN), ["heft", "peft", "hybrid"].map(length).into_iter().fold(f64::MAX, f64::min));
        prop_assert!(own <= best * (1.0 + 1e-9), "{own} > {best}");
    }
}

#[test]
fn it_leads_easy_on_the_logs_without_a_much_longer_longest_wait() {
    let Some((folder, facts)) = traces() else { return };
    let (mut slowdown, mut wait) = (1.0, 1.0);
    for log in [
        "CTC-SP2-1996-3.1-cln",
        "KTH-SP2-1996-2.1-cln",
        "LANL-CM5-1994-4.1-cln",
        "RICC-2010-2",
        "Sandia-Ross-2001-1.1-cln",
    ] {
        let name = format!("swf/{log}.swf.gz");
        let run = checked(&Simulation::new(&Workload::read(folder.join(&name)).unwrap()), "loom");
        let over_easy = |own: Option<f64>, key| own.unwrap() / facts[&name]["replay"]["easy"][key].as_f64().unwrap();
        slowdown *= over_easy(run.metrics().mean_bounded_slowdown, "mean_bounded_slowdown").powf(0.2);
        wait *= over_easy(run.metrics().mean_wait, "mean_wait").powf(0.2);
        assert!(over_easy(run.metrics().max_wait, "max_wait") <= 1.2, "{log}: {:?}", run.metrics());
    }
    assert!(slowdown <= 0.30 && wait <= 0.65, "{slowdown} {wait}");
}

#[test]
fn with_preemption_it_leads_easy_by_far_and_with_any_mode_it_does_no_worse() {
    let Some((folder, _)) = traces() else { return };
    let log =
        Simulation::new(&Workload::read(folder.join("swf/KTH-SP2-1996-2.1-cln.swf.gz")).unwrap()).resume_cost(60.0);
    let [easy, plain] = ["easy", "loom"].map(|policy| checked(&log, policy).metrics().clone());
    for (mode, goal) in [(Preemption::Checkpoint, 0.12), (Preemption::Suspend, 0.12), (Preemption::Requeue, 1.0)] {
        let own = checked(&log.clone().preemption(mode), "loom").metrics().clone();
        assert!(own.mean_bounded_slowdown.unwrap() <= goal * easy.mean_bounded_slowdown.unwrap(), "{own:?}");
        assert!(own.mean_bounded_slowdown < plain.mean_bounded_slowdown && own.preemptions <= own.tasks.finished / 2);
        assert!(mode == Preemption::Requeue || own.max_wait.unwrap() <= 1.1 * easy.max_wait.unwrap(), "{own:?}");
    }
}

#[test]
fn a_task_that_was_nearly_done_by_its_estimate_is_preempted_once_it_has_outrun_that() {
    let set_up = simulation("submit,work,estimate\n0,10000,5001\n5000,10,10", "cores\n1");
    let run = checked(&set_up.preemption(Preemption::Suspend), "loom");
    assert_eq!(run.metrics().max_wait, Some(61.0));
}

#[test]
fn a_deadline_goes_first_while_it_can_be_met() {
    // The second must start at once. The last is too late whatever is done, and so waits its turn.
    let tasks = "work,deadline\n10,\n50,55\n20,100\n40,30";
    assert_eq!(starts(&run(tasks, "cores\n1", "loom")), [70.0, 0.0, 50.0, 80.0]);
    assert_eq!(starts(&run(tasks, "cores\n1", "loom:without=deadlines")), [0.0, 70.0, 10.0, 30.0]);
}

#[test]
fn for_energy_a_long_task_waits_for_the_thrifty_machine() {
    let machines = "name,cores,idle_watts,peak_watts\nthrifty,1,10,20\nwasteful,1,100,200";
    let set_up = simulation("work\n10\n1000", machines).power_off_after(0.0);
    assert_eq!(joules(&checked(&set_up, ENERGY)), 20.0 * 1010.0);
    assert_eq!(joules(&checked(&set_up, &format!("{ENERGY},without=patience"))), 20.0 * 10.0 + 200.0 * 1000.0);
}

#[test]
fn on_a_stream_of_workflows_it_keeps_up_with_heft() {
    let Some(set_up) = set_up("stream", "") else { return };
    let [own, heft] = ["loom", "heft"].map(|policy| checked(&set_up, policy).metrics().mean_job_response.unwrap());
    assert!(own <= 1.03 * heft, "{own} against {heft}");
}

#[test]
fn it_leads_easy_with_poor_estimates() {
    let Some((folder, _)) = traces() else { return };
    let log = Simulation::new(&Workload::read(folder.join("swf/KTH-SP2-1996-2.1-cln.swf.gz")).unwrap());
    let poor = log.missing_estimates(MissingEstimates::Learned).estimate_error(3.0);
    let [own, easy] = ["loom", "easy"].map(|policy| checked(&poor, policy).metrics().clone());
    assert!(
        own.mean_bounded_slowdown < easy.mean_bounded_slowdown && own.mean_wait < easy.mean_wait,
        "{own:?} {easy:?}"
    );
}

#[test]
fn it_beats_the_workflow_policies_on_real_workflows() {
    let Some((folder, _)) = traces() else { return };
    let cluster = Cluster::read(project("crates/loadloom/tests/cases/workflow-cluster.csv")).unwrap();
    for name in ["dax/Montage_25.xml", "dax/Sipht_30.xml", "wfformat/srasearch-chameleon-10a-001.v1.3.json"] {
        let set_up = Simulation::new(&Workload::read(folder.join(name)).unwrap()).cluster(&cluster);
        let own = makespan(&checked(&set_up, MAKESPAN));
        assert!(["heft", "peft", "hybrid"].iter().all(|rival| own <= makespan(&checked(&set_up, rival))), "{name}");
    }
}

#[test]
fn it_comes_within_a_percent_of_the_bound_on_the_hierarchy_papers_batch() {
    let Some(batch) = set_up("hierarchy", "") else { return };
    let run = checked(&batch, MAKESPAN);
    assert!(makespan(&run) <= 1.01 * run.metrics().makespan_lower_bound.unwrap(), "{:?}", run.metrics());
}

#[test]
fn it_beats_mipsm_under_contention() {
    for (name, goal) in [("background", 0.93), ("sustained", 1.0)] {
        let Some(set_up) = set_up(name, "") else { return };
        let [own, rival] = ["loom", "mipsm"].map(|policy| checked(&set_up, policy).metrics().mean_response.unwrap());
        assert!(own <= goal * rival, "{name}: {own} against {rival}");
    }
}

#[test]
fn it_saves_energy_on_unequal_machines() {
    let Some(set_up) = set_up("unequal", "") else { return };
    let [own, first_fit, kmeans] =
        [ENERGY, "first-fit", "kmeans"].map(|policy| checked(&set_up.clone().power_off_after(0.0), policy));
    assert!(joules(&own) <= 0.78 * joules(&first_fit) && joules(&own) <= joules(&kmeans), "{:?}", own.metrics());
    assert!(own.metrics().mean_response.unwrap() <= 1.05 * first_fit.metrics().mean_response.unwrap());
}
