//! Finds tasks by their ids, in a time for each that hardly grows with their number.

use crate::TaskId;
use crate::text::{Lookup, Texts, ascends};

pub(super) struct IdIndex<'a> {
    ids: &'a Texts,
    /// Ids that ascend need none.
    lookup: Option<Lookup>,
}

impl<'a> IdIndex<'a> {
    /// The error is the first task whose id is a repeat, after the one that had it before.
    pub(super) fn new(ids: &'a Texts, ascending: bool) -> Result<Self, [TaskId; 2]> {
        let lookup = (!ascending).then(|| Lookup::of(ids)).transpose();
        Ok(Self { ids, lookup: lookup.map_err(|pair| pair.map(TaskId::from_index))? })
    }

    /// For each of `names`, a task from which to [`find`](Self::find) it quickly. `users` are the tasks that name them.
    pub(super) fn hints(&self, names: &Texts, users: impl Iterator<Item = TaskId>) -> Vec<TaskId> {
        let Some(lookup) = &self.lookup else { return users.collect() };
        let same_hash = |hash| TaskId::from_index(lookup.find(hash, |_| true).unwrap_or(0) as usize);
        lookup.hashes(names).into_iter().map(same_hash).collect()
    }

    pub(super) fn find(&self, name: &str, hint: TaskId) -> Option<TaskId> {
        let is_it = |at| self.ids.bytes(at) == name.as_bytes();
        match &self.lookup {
            _ if is_it(hint.index()) => Some(hint.index()),
            Some(lookup) => lookup.find(lookup.hash(name.as_bytes()), is_it).map(|at| at as usize),
            None => Some(self.place(name.as_bytes(), hint.index())).filter(|&at| at < self.ids.len() && is_it(at)),
        }
        .map(TaskId::from_index)
    }

    /// How many of the ascending ids come before `name`. The search widens from `near`, and then narrows.
    fn place(&self, name: &[u8], near: usize) -> usize {
        let is_before = |at| ascends(self.ids.bytes(at), name);
        let (mut low, mut high, mut step) = (near, near, 1);
        while low > 0 && !is_before(low - 1) {
            (high, low, step) = (low - 1, low.saturating_sub(step), step * 4);
        }
        while high < self.ids.len() && is_before(high) {
            (low, high, step) = (high + 1, self.ids.len().min(high + step), step * 4);
        }
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if is_before(middle) { (middle + 1, high) } else { (low, middle) };
        }
        low
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_id_is_found_from_every_hint_and_no_other() {
        let mut ids = Texts::default();
        (0..70).for_each(|half| ids.push(&(2 * half + 1).to_string()).unwrap());
        for index in [true, false].map(|ascending| IdIndex::new(&ids, ascending).unwrap()) {
            for (number, hint) in (0..142).flat_map(|number| (0..70).map(move |hint| (number, hint))) {
                let expected = (number % 2 == 1 && number < 140).then(|| TaskId::from_index(number / 2));
                assert_eq!(index.find(&number.to_string(), TaskId::from_index(hint)), expected);
            }
        }
    }
}
