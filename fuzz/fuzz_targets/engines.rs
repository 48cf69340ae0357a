//! What live runs read: the answers of Slurm's commands, a job's ticket, and the files in /proc.
#![no_main]
#![expect(dead_code, reason = "the included files also have what only their callers need")]

#[path = "../../crates/live/src/slurm/answers.rs"]
mod answers;
#[path = "../../crates/live/src/local/proc_text.rs"]
mod proc_text;

use loadloom_core::{Amounts, Resource};
use loadloom_live::Usage;
use proc_text::{Stat, Ticks};

fn sound(figures: impl IntoIterator<Item = Option<f64>>) {
    figures.into_iter().flatten().for_each(|figure| assert!(figure.is_finite() && figure >= 0.0, "{figure}"));
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    for amounts in answers::nodes(text).iter().flat_map(|node| [node.has, node.allocated]) {
        for resource in [Resource::Cores, Resource::Memory, Resource::Gpus] {
            assert!(amounts[resource] == Amounts::UNLIMITED || amounts.get(resource) <= Amounts::limit(resource));
        }
    }
    assert!(answers::queue(text).values().flatten().count() <= text.lines().count());
    for Usage { seconds, cpu, memory, io, .. } in answers::accounts(text).values().map(|account| account.usage) {
        sound([Some(seconds), cpu, memory, io]);
    }
    let notes = answers::notes(text);
    sound([notes.began, notes.ended.map(|(_, at)| at)]);

    sound(["", "Pss:", "MemTotal:", "pgpgin "].map(|key| proc_text::field(text, key)));
    sound(Stat::read(text).into_iter().flat_map(|stat| [Some(stat.ticks), Some(stat.pages)]));
    sound(proc_text::queueing(text).into_iter().flat_map(|(ran, waited)| [Some(ran), Some(waited)]));
    sound(Ticks::read(text).into_iter().flat_map(|ticks| [Some(ticks.busy), Some(ticks.all - ticks.busy)]));
    assert!(proc_text::limit_files(text).all(|(folder, _)| folder.starts_with("/sys/fs/cgroup")));
});
