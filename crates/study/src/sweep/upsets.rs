//! Where the policy that a study proposes is beaten by another.

use serde::Serialize;

use super::{Results, Side};

/// A policy that is better than the proposed one in the study's first metric, by more than noise.
#[derive(Clone, Debug, Serialize)]
pub struct Upset<'a> {
    /// Its name.
    pub policy: &'a str,
    /// At how many points it is.
    pub settings: usize,
    /// Its cell at the point where it leads by most.
    pub result: usize,
    /// The proposed policy's cell there.
    pub against: usize,
    /// The difference there, as a fraction of the proposed policy's mean.
    pub relative: f64,
}

impl Results {
    /// The policies that beat the proposed one somewhere. Other forms of the same policy do not count.
    pub fn upsets(&self) -> Vec<Upset<'_>> {
        let (study, mut upsets) = (&self.study, Vec::<Upset<'_>>::new());
        let proposed =
            (0..study.cells.len()).filter(|&cell| Some(&study.cells[cell].policy) == study.proposed.as_ref());
        for against in proposed {
            let kind = |cell: usize| study.cells[cell].spec.entry().name;
            let cells = study.points[study.cells[against].point].cells.clone();
            for result in cells.filter(|&cell| {
                cell != against && (kind(cell) != kind(against) || study.cells[cell].spec.is_external())
            }) {
                let lead = self.difference(result, against, study.metrics[0]).filter(|lead| lead.side == Side::Better);
                let Some(relative) = lead.map(|lead| lead.relative.unwrap_or(1.0)) else { continue };
                let found = Upset { policy: &study.cells[result].policy, settings: 1, result, against, relative };
                match upsets.iter_mut().find(|known| known.policy == found.policy) {
                    Some(known) if relative.abs() > known.relative.abs() => {
                        *known = Upset { settings: known.settings + 1, ..found }
                    }
                    Some(known) => known.settings += 1,
                    None => upsets.push(found),
                }
            }
        }
        upsets
    }
}
