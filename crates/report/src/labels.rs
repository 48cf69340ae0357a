//! Short labels for policies whose parameters make their names long.

use loadloom_study::Comparison;

/// A name of up to so many letters is its own label.
const LONGEST: usize = 28;

/// Long names, each with its label, in the order of the ranking.
pub(crate) struct Labels<'a>(Vec<(&'a str, String)>);

impl<'a> Labels<'a> {
    pub(crate) fn of(comparison: &'a Comparison) -> Self {
        Self::new(comparison.results.iter().map(|result| result.metrics.policy.as_str()))
    }

    fn new(names: impl Iterator<Item = &'a str>) -> Self {
        let long =
            Vec::from_iter(names.filter(|name| name.len() > LONGEST).filter_map(|it| Some((it, it.split_once(':')?))));
        let values = |params: &'a str| Vec::from_iter(params.split(',').filter_map(|it| Some(it.split_once('=')?.1)));
        let label = |&(name, (policy, params)): &(&'a str, (&str, &'a str))| {
            let kin = Vec::from_iter(long.iter().filter(|other| other.1.0 == policy));
            let own = values(params);
            let are_words = !own.is_empty() && own.iter().all(|value| value.starts_with(char::is_alphabetic));
            let is_alone = kin.iter().all(|other| other.0 == name || values(other.1.1) != own);
            let words = format!("{policy} ({})", own.join(", "));
            match kin.iter().position(|other| other.0 == name) {
                _ if are_words && is_alone && words.len() <= LONGEST => (name, words),
                Some(nth) if kin.len() > 1 => (name, format!("{policy} (tuning {})", nth + 1)),
                _ => (name, format!("{policy} (tuned)")),
            }
        };
        Self(long.iter().map(label).collect())
    }

    /// With labels in place of the names.
    pub(crate) fn shorten(&self, text: &str) -> String {
        // One name may begin with another.
        let mut all = Vec::from_iter(&self.0);
        all.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        all.into_iter().fold(text.to_owned(), |text, (name, label)| text.replace(name, label))
    }

    /// The labels, each with its name.
    pub(crate) fn key(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.0.iter().map(|(name, label)| (label.as_str(), *name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_short_and_distinct() {
        let names = [
            "easy:order=shortest",
            "consolidate:detect=lr,select=mmt",
            "multifactor:age=10000,size=10",
            "multifactor:age=10000,size=100",
            "anneal:steps=100000,restarts=3",
        ];
        let shown = Labels::new(names.into_iter()).shorten(&names.join("|"));
        let wanted =
            "easy:order=shortest|consolidate (lr, mmt)|multifactor (tuning 1)|multifactor (tuning 2)|anneal (tuned)";
        assert_eq!(shown, wanted);
    }
}
