//! What is typed after flags: values, quantities, policies, goals, column names and the generators' keys.
#![no_main]

use loadloom_core::MAX_SECONDS;
use loadloom_formats::Columns;
use loadloom_formats::generate::{ClusterRecipe, TaskRecipe};
use loadloom_formats::kubernetes::Quantity;
use loadloom_formats::values::Decimal;
use loadloom_policies::PolicySpec;
use loadloom_study::size::Goal;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for decimal in [Decimal::Point, Decimal::Comma] {
        let values = [decimal.number(text), decimal.duration(text), decimal.size(text), decimal.rate(text)];
        assert!(values.into_iter().flatten().all(|value| (0.0..=MAX_SECONDS).contains(&value)));
    }
    if let Ok(spec) = text.parse::<PolicySpec>() {
        spec.to_string().parse::<PolicySpec>().expect("a policy is shown as it can be typed");
        spec.build(1);
    }
    if let Ok(quantity) = text.parse::<Quantity>() {
        assert!(quantity.thousandths() <= i64::MAX as u128 * 1000);
    }
    let _ = (text.parse::<Goal>(), text.parse::<Columns>());

    // Each line is a key and its value.
    let (mut tasks, mut machines) = (TaskRecipe::default(), ClusterRecipe::default());
    let (mut has_tasks, mut has_machines, mut has_jobs) = (false, false, false);
    for (key, value) in text.lines().filter_map(|line| line.split_once(' ')) {
        has_tasks |= tasks.set(key, value).is_ok();
        has_machines |= machines.set(key, value).is_ok();
        has_jobs |= key == "jobs";
    }
    if has_tasks && tasks.set("count", "8").is_ok() && (!has_jobs || tasks.set("jobs", "2").is_ok()) {
        let _ = tasks.build(1);
    }
    if has_machines && machines.set("count", "3").is_ok() {
        let _ = machines.build(1);
    }
});
