//! GPUs as cards: no card is given out more than once over, and no machine gives out more cards than it has.

use std::collections::BTreeMap;

use crate::usage::GRAIN;
use crate::{GPUS, Schedule, Task, Violation};

/// `suspensions` keep their cards.
pub(crate) fn check(schedule: &Schedule<'_>, suspensions: &[Task<'_>]) -> Result<(), Violation> {
    let mut changes = Vec::new();
    for task in schedule.tasks.iter().chain(suspensions).filter(|task| task.request[GPUS] > 0.0) {
        let lasting = task.segment.iter().filter(|segment| segment.finish > segment.placed);
        for (segment, part) in lasting.flat_map(|segment| segment.parts.iter().map(move |part| (segment, part))) {
            changes.extend([(segment.placed, 1.0, task, part), (segment.finish, -1.0, task, part)]);
        }
    }
    changes.sort_by(|a, b| a.0.total_cmp(&b.0).then(f64::total_cmp(&a.1, &b.1)));
    // By machine: the cards that are given out whole, and how much of each shared one.
    let mut given = BTreeMap::<usize, (f64, BTreeMap<usize, f64>)>::new();
    for (time, sign, task, part) in changes {
        let (machine, (whole, shared)) = (&schedule.machines[part.machine], given.entry(part.machine).or_default());
        let gpus = part.share * task.request[GPUS];
        *whole += sign * (gpus + GRAIN).floor();
        if let Some(card) = part.card {
            let sum = shared.get(&card).unwrap_or(&0.0) + sign * gpus.fract();
            task.require(sum <= 1.0 + GRAIN, || {
                format!("brings card {card} of `{}` to {sum}, at {time}", machine.name)
            })?;
            if sum > GRAIN {
                shared.insert(card, sum)
            } else {
                shared.remove(&card)
            };
        }
        let cards = *whole + shared.len() as f64;
        task.require(cards <= machine.capacity[GPUS].ceil(), || {
            format!("brings `{}` to {cards} cards in use, at {time}", machine.name)
        })?;
    }
    Ok(())
}
