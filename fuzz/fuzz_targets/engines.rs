//! What live runs read: the answers of Slurm's commands, and a job's ticket.
#![no_main]
#![expect(dead_code, reason = "the included file also has what only its callers need")]

#[path = "../../crates/live/src/slurm/answers.rs"]
mod answers;

use loadloom_core::{Amounts, Resource};
use loadloom_live::Usage;

fn sound(figures: impl IntoIterator<Item = Option<f64>>) {
    figures.into_iter().flatten().for_each(|figure| assert!(figure.is_finite() && figure >= 0.0, "{figure}"));
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    for amounts in answers::nodes(text).iter().flat_map(|node| [node.has, node.allocated]) {
        for resource in [Resource::Cores, Resource::Memory, Resource::Gpus] {
            assert!(amounts[resource] == Amounts::UNLIMITED || amounts.get(resource) <= Amounts::limit(resource));
        }
    }
    assert!(answers::queue(text).len() <= text.lines().count());
    answers::partitions(text).iter().for_each(|partition| sound([partition.max_time, partition.default_time]));
    for Usage { seconds, cpu, memory, io, .. } in answers::accounts(text).values().map(|account| account.usage) {
        sound([Some(seconds), cpu, memory, io]);
    }
    let notes = answers::notes(text);
    sound([notes.began, notes.cpu, notes.ended.map(|(_, at)| at)]);
});
