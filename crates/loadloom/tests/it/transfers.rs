//! Data between parents and children.

use proptest::prelude::*;

use crate::properties::config;
use crate::support::{assert_close, machines, run, starts};

const THREE: &str = "name,cores,bandwidth\na,4,10\nb,4,10\nc,4,10";

#[test]
fn data_takes_time_between_machines_and_none_on_one() {
    let makespan = |child| {
        run(&format!("id,work,output,after,machine\np,10,100,,a\nc,10,,p,{child}"), THREE, "pinned").metrics().makespan
    };
    assert_eq!((makespan("b"), makespan("a")), (Some(30.0), Some(20.0)));
}

#[test]
fn the_worse_link_sets_latency_and_bandwidth_and_no_data_takes_no_time() {
    let tasks = "id,work,after,machine\np,1,,a\nc,1,p:50,b\nd,1,p,b";
    assert_eq!(starts(&run(tasks, "name,cores,bandwidth,latency\na,2,100,2\nb,2,10,500ms", "pinned")), [0.0, 8.0, 1.0]);
    assert_eq!(starts(&run(tasks, "name,cores,latency\na,2,2\nb,2,", "pinned")), [0.0, 3.0, 1.0]);
}

#[test]
fn transfers_share_a_link_and_speed_up_when_one_ends() {
    // 5 MiB/s each until the small one is through at 4 s, and then the last 40 MiB at 10.
    assert_eq!(starts(&run("id,work,after,machine\np,0,,a\nx,1,p:20,b\ny,1,p:60,c", THREE, "pinned")), [0.0, 4.0, 8.0]);
    assert_eq!(starts(&run("id,work,after,machine\np,0,,a\nq,0,,b\nx,1,p:20 q:60,c", THREE, "pinned"))[2], 8.0);
}

#[test]
fn what_a_slow_receiver_cannot_take_goes_to_the_others() {
    let cluster = "name,cores,bandwidth\na,1,10\nb,1,2\nc,1,100";
    assert_eq!(
        starts(&run("id,work,after,machine\np,0,,a\nx,1,p:20,b\ny,1,p:40,c", cluster, "pinned")),
        [0.0, 10.0, 5.0]
    );
}

#[test]
fn a_queued_task_leaves_the_core_to_others_while_its_data_comes() {
    let tasks = "id,submit,work,after,machine\np,0,1,,a\nc,0,1,p:100,b\nother,2,5,,b";
    assert_eq!(starts(&run(tasks, "name,cores,bandwidth\na,1,10\nb,1,10", "pinned")), [0.0, 11.0, 2.0]);
}

#[test]
fn policies_that_predict_ends_keep_a_child_with_its_data() {
    // Only `slow` holds the parent. The child would take 5 s on `fast`, after 100 s of transfer.
    let cluster = "name,cores,speed,bandwidth\nslow,2,1,10\nfast,1,2,10";
    for policy in ["earliest-finish", "min-min", "heft", "peft"] {
        assert_eq!(
            machines(&run("id,work,cores,after\np,1,2,\nc,10,1,p:1000", cluster, policy)),
            ["slow", "slow"],
            "{policy}"
        );
    }
}

/// When each flow (start, from, to, size) ends, by raising all rates together until links fill, at every change.
fn plain_ends(flows: &[(u32, usize, usize, u32)], bandwidths: &[u32]) -> Vec<f64> {
    let mut left: Vec<f64> = flows.iter().map(|flow| if flow.1 == flow.2 { 0.0 } else { flow.3.into() }).collect();
    let (mut ends, mut now): (Vec<f64>, f64) = (flows.iter().map(|flow| flow.0.into()).collect(), 0.0);
    while left.iter().any(|&left| left > 1e-9) {
        let active: Vec<usize> = (0..flows.len()).filter(|&f| left[f] > 1e-9 && f64::from(flows[f].0) <= now).collect();
        let links = |f: usize| [2 * flows[f].1, 2 * flows[f].2 + 1];
        let mut spare: Vec<f64> = bandwidths.iter().flat_map(|&bandwidth| [f64::from(bandwidth); 2]).collect();
        let (mut rates, mut rising) = (vec![0.0; flows.len()], active.clone());
        while !rising.is_empty() {
            let users = |link| rising.iter().filter(|&&f| links(f).contains(&link)).count() as f64;
            let step = rising
                .iter()
                .flat_map(|&f| links(f))
                .map(|link| spare[link] / users(link))
                .fold(f64::INFINITY, f64::min);
            for &f in &rising {
                rates[f] += step;
                links(f).into_iter().for_each(|link| spare[link] -= step);
            }
            rising.retain(|&f| links(f).into_iter().all(|link| spare[link] > 1e-9));
        }
        let starts = flows.iter().map(|flow| f64::from(flow.0)).filter(|&start| start > now);
        let next = active.iter().map(|&f| now + left[f] / rates[f]).chain(starts).fold(f64::INFINITY, f64::min);
        for f in active {
            (left[f], ends[f]) = (left[f] - rates[f] * (next - now), next);
        }
        now = next;
    }
    ends
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn transfers_end_when_a_plain_max_min_computation_says(
        flows in prop::collection::vec((0..20u32, 0..5usize, 0..5usize, 1..200u32), 1..25),
        bandwidths in prop::collection::vec(1..30u32, 5),
    ) {
        let parents = flows.iter().enumerate().map(|(i, flow)| format!("p{i},{},,m{}\n", flow.0, flow.1 + 1));
        let children = flows.iter().enumerate().map(|(i, flow)| format!("c{i},1,p{i}:{},m{}\n", flow.3, flow.2 + 1));
        let tasks = format!("id,work,after,machine\n{}", parents.chain(children).collect::<String>());
        let cluster = format!("cores,bandwidth\n{}", bandwidths.iter().map(|bandwidth| format!("99,{bandwidth}\n")).collect::<String>());
        assert_close(&starts(&run(&tasks, &cluster, "pinned"))[flows.len()..], &plain_ends(&flows, &bandwidths));
    }
}
