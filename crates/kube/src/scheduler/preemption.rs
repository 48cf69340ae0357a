//! Makes room for a pod by evicting pods of lower priority. It is nominated for that node, and counts there until they
//! have left.

use std::collections::BTreeSet;
use std::rc::Rc;

use loadloom_core::pods::Presence;

use super::victims::Search;
use super::{Scheduler, Stage, Wait};
use crate::nodes::Name;

/// How many of the pods that a nominee waits for its message names.
const NAMED: usize = 5;

impl Scheduler {
    /// Makes room for a pod that no node takes, and for as many of its gang as it needs. Returns whether it does.
    pub(super) fn preempt(&mut self, uid: &Name) -> bool {
        let pods = self.waiting_with(uid);
        let may_preempt = |uid: &Name| self.pods[uid].pod.may_preempt && self.stage(uid) != Some(Stage::Nominated);
        if self.now < self.next_eviction || !pods.iter().all(may_preempt) {
            return false;
        }
        let plan = self.trial(&pods, |this, session| Search::new(this, session, &pods).plan());
        let Some(plan) = plan.flatten() else { return false };
        for (uid, node, victims) in plan {
            let message = format!("preempted by `{}`, which needs {node}", self.pods[&uid].pod.id);
            victims.iter().for_each(|victim| self.evict(victim, "Preempted", message.clone()));
            self.vacate(&uid, None);
            self.set_presence(&uid, Presence::Nominated);
            self.set_stage(&uid, Stage::Nominated);
            self.occupy(&uid, node);
        }
        self.gang_of(uid, |stage| stage == Some(Stage::Nominated))
            .iter()
            .for_each(|uid| self.explain(uid, self.nomination(uid)));
        true
    }

    /// The pods of lower priority that are leaving the node of a nominee.
    fn making_way_for(&self, uid: &Name) -> impl Iterator<Item = &str> {
        let nominee = &self.pods[uid];
        let others = nominee.node.iter().flat_map(|node| self.nodes.pods(node)).map(|uid| &self.pods[uid]);
        others
            .filter(|other| other.is_leaving() && other.pod.priority < nominee.pod.priority)
            .map(|other| &other.pod.id[..])
    }

    /// Why a nominee waits.
    pub(super) fn nomination(&self, uid: &Name) -> Wait {
        let (node, leaving) =
            (self.pods[uid].node.as_deref().unwrap_or_default(), Vec::from_iter(self.making_way_for(uid)));
        let more = if leaving.len() > NAMED { format!(" and {} more", leaving.len() - NAMED) } else { String::new() };
        Wait::unschedulable(match leaving[..leaving.len().min(NAMED)].join(", ") {
            names if names.is_empty() => format!("it goes to {node} once there is room for its gang"),
            names => format!("it goes to {node} once it has preempted {names}{more}"),
        })
    }

    /// Places the nominees that have room by now, there or elsewhere. Those for whom none is coming wait like any other.
    pub(super) fn redeem_nominations(&mut self) {
        let mut seen = BTreeSet::new();
        for uid in self.in_turn(Stage::Nominated) {
            if !seen.insert(Rc::clone(&uid)) {
                continue;
            }
            seen.extend(self.waiting_with(&uid));
            self.place_unasked(&uid);
            let left = self.gang_of(&uid, |stage| stage == Some(Stage::Nominated));
            if left.iter().all(|uid| self.machine_of(uid).is_none() || self.making_way_for(uid).next().is_none()) {
                left.iter().for_each(|uid| self.let_go(uid));
            }
        }
    }
}
