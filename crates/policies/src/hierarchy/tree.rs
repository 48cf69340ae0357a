//! A pattern as a tree that tasks travel down.

use loadloom_core::{FindingsTable, MachineId, View};

use super::shape::Shape;

/// Node 0 is the scheduler. The sub-schedulers follow, layer by layer downwards, and then each machine.
pub(super) struct Tree {
    /// By scheduler and sub-scheduler.
    pub(super) children: Vec<Vec<usize>>,
    /// By the same: the position of the child whose turn is next.
    turns: Vec<usize>,
    pub(super) layers: usize,
}

impl Tree {
    /// Connects the machines `members`, in rising order, as `genes` says. Any others among the first `machines` are dealt
    /// out to the lowest sub-schedulers, so that they have a place when they come up.
    pub(super) fn new(shape: &Shape, genes: &[u32], members: &[usize], machines: usize) -> Self {
        let mut children = vec![Vec::new(); 1 + shape.widths[1..].iter().sum::<usize>()];
        children[0].extend(1..=shape.groups());
        let (mut first_parent, first_machine) = (1, children.len());
        for part in shape.parts().rev() {
            let first_child = first_parent + part.parents;
            for (child, &parent) in genes[part.genes].iter().enumerate() {
                let child = if first_child == first_machine { members[child] } else { child };
                children[first_parent + parent as usize].push(first_child + child);
            }
            first_parent = first_child;
        }
        let absent = (0..machines).filter(|machine| members.binary_search(machine).is_err());
        for (machine, parent) in absent.zip((first_machine - shape.widths[1]..first_machine).cycle()) {
            children[parent].push(first_machine + machine);
        }
        Self { turns: vec![0; first_machine], children, layers: shape.layers() }
    }

    /// The machine that a node is, if it is one.
    #[inline]
    pub(super) fn machine(&self, node: usize) -> Option<usize> {
        node.checked_sub(self.children.len())
    }

    /// The machines at or under a node.
    pub(super) fn machines(&self, node: usize) -> Vec<usize> {
        let under = || self.children[node].iter().flat_map(|&child| self.machines(child)).collect();
        self.machine(node).map_or_else(under, |machine| vec![machine])
    }

    /// Gives the turn to the next child of `node` for which `take` has an answer.
    #[inline]
    pub(super) fn turn<T>(&mut self, node: usize, mut take: impl FnMut(&mut Self, usize) -> Option<T>) -> Option<T> {
        let (count, mut at) = (self.children[node].len(), self.turns[node]);
        for _ in 0..count {
            let child = self.children[node][at];
            at = if at + 1 == count { 0 } else { at + 1 };
            if let Some(taken) = take(self, child) {
                self.turns[node] = at;
                return Some(taken);
            }
        }
        None
    }

    /// Sends a task down from `node` by round robin, to a machine that `fits`.
    pub(super) fn deal(&mut self, node: usize, fits: &impl Fn(usize) -> bool) -> Option<usize> {
        self.turn(node, |tree, child| match tree.machine(child) {
            Some(machine) => fits(machine).then_some(machine),
            None => tree.deal(child, fits),
        })
    }

    /// A row for each node, each parent before its children, with how many tasks of `plan` pass through it.
    pub(super) fn table(&self, plan: &[(usize, usize)], view: &View<'_>) -> FindingsTable {
        let mut tasks = vec![0.0; view.machines().len()];
        plan.iter().for_each(|&(_, machine)| tasks[machine] += 1.0);
        let (mut rows, mut stack) = (Vec::new(), vec![(0, 0.0, 0.0, "scheduler".to_owned())]);
        while let Some((node, layer, parent, name)) = stack.pop() {
            let machines = self.machines(node);
            let machine = |at| view.machine(MachineId::from_index(at));
            let speed = machines.iter().map(|&at| machine(at).speed()).sum();
            let row = rows.len() as f64 + 1.0;
            for (at, &child) in self.children.get(node).map_or(&[][..], Vec::as_slice).iter().enumerate().rev() {
                let name = match self.machine(child) {
                    Some(own) => machine(own).name().to_owned(),
                    None if node == 0 => format!("group {at}"),
                    None => format!("{name}.{at}"),
                };
                stack.push((child, layer + 1.0, row, name));
            }
            rows.push((name, vec![layer, parent, speed, machines.iter().map(|&at| tasks[at]).sum()]));
        }
        FindingsTable { columns: ["node", "layer", "parent_row", "speed", "tasks"].map(str::to_owned).into(), rows }
    }
}
