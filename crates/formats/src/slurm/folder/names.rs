//! Replaces the names in a folder, so that it can be shared.
//!
//! Each name becomes its kind and a number, in the order in which they come. No key is kept.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::slurm::hostlist::HostList;
use crate::slurm::values::{is_blank, tres_kind};

/// The names that a cell holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Name {
    None,
    /// A word of Slurm's, which may be followed by a user's number or by nodes.
    State,
    User,
    Account,
    Qos,
    Partition,
    Reservation,
    Feature,
    Job,
    Cluster,
    Nodes,
    /// A list of trackable or generic resources, of which a site names some.
    Resources,
}

#[derive(Default)]
pub(super) struct Names(HashMap<Name, HashMap<String, usize>>);

impl Names {
    fn number(&mut self, kind: Name, name: &str) -> usize {
        let known = self.0.entry(kind).or_default();
        known.get(name).copied().unwrap_or_else(|| {
            known.insert(name.to_owned(), known.len() + 1);
            known.len()
        })
    }

    fn name(&mut self, kind: Name, name: &str) -> String {
        // A replay knows the top of the tree by its name.
        if is_blank(name) || (kind, name) == (Name::Account, "root") {
            return name.to_owned();
        }
        format!("{kind:?}{}", self.number(kind, name)).to_lowercase()
    }

    fn nodes(&mut self, list: &str) -> String {
        let mut numbers = Vec::new();
        HostList::parse(list)
            .iter()
            .for_each(|list| list.for_each(|name| numbers.push(self.number(Name::Nodes, name))));
        numbers.sort_unstable();
        let range =
            |run: &[usize]| if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() };
        match numbers[..] {
            [] => String::new(),
            [only] => format!("node{only}"),
            _ => format!("node[{}]", Vec::from_iter(numbers.chunk_by(|a, b| a + 1 == *b).map(range)).join(",")),
        }
    }

    /// Models of GPU say nothing of anybody, and are kept.
    fn resource(&mut self, entry: &str) -> String {
        let (name, rest) = entry.split_at(entry.find(['=', ':', '(']).unwrap_or(entry.len()));
        if name == "gpu" || tres_kind(name).is_some() || !name.starts_with(char::is_alphabetic) || is_blank(name) {
            return entry.to_owned();
        }
        let amount = rest.rfind(['=', ':']).map_or("", |at| &rest[at..]);
        format!("resource{}{amount}", self.number(Name::Resources, name))
    }

    pub(super) fn replace<'a>(&mut self, kind: Name, cell: &'a str) -> Cow<'a, str> {
        match kind {
            _ if is_blank(cell) => cell.into(),
            Name::None | Name::State => cell.into(),
            Name::Job | Name::User | Name::Account | Name::Reservation | Name::Cluster => self.name(kind, cell).into(),
            Name::Nodes => self.nodes(cell).into(),
            Name::Resources => Vec::from_iter(cell.split(',').map(|entry| self.resource(entry))).join(",").into(),
            Name::Qos | Name::Partition | Name::Feature => {
                let (is_mark, mut is_count) = (|c| ",&|()[]*".contains(c), false);
                let piece = |piece: &str| {
                    let (name, mark) = piece.split_at(piece.find(is_mark).unwrap_or(piece.len()));
                    let is_kept = std::mem::replace(&mut is_count, mark == "*");
                    if is_kept { piece.to_owned() } else { self.name(kind, name) + mark }
                };
                cell.split_inclusive(is_mark).map(piece).collect()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_replaced_alike_wherever_they_stand() {
        let mut names = Names::default();
        let cells = [
            (Name::Nodes, "gpu[08-10],login"),
            (Name::Nodes, "login,gpu08,gpu09"),
            (Name::Feature, "[lab*2&(ib|lab)]"),
            (Name::Resources, "cpu=2,gres/gpu:a100=1,license/secret=3,gres/scope:zeiss=1"),
        ];
        let expected = [
            "node[1-4]",
            "node[1-2,4]",
            "[feature1*2&(feature2|feature1)]",
            "cpu=2,gres/gpu:a100=1,resource1=3,resource2=1",
        ];
        assert_eq!(cells.map(|(kind, cell)| names.replace(kind, cell)), expected);
    }
}
