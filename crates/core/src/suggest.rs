//! "Did you mean" for mistyped names.

/// The candidate nearest to `typed`, if one is near enough to be a slip.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = typed.to_lowercase().chars().take(100).collect();
    let allowed = (typed.chars().count() / 3).max(1);
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let abridged =
            typed.len().min(candidate.len()) >= 3 && (candidate.starts_with(&typed) || typed.starts_with(&candidate));
        let edits = strsim::damerau_levenshtein(&typed, &candidate);
        if abridged { edits.min(allowed) } else { edits }
    };
    let scored = candidates.into_iter().filter(|name| name.len() <= 100).map(|name| (distance(name), name));
    scored.filter(|&(edits, _)| edits <= allowed).min_by_key(|&(edits, _)| edits).map(|(_, name)| name)
}

/// A cure for a wrong name: the likely one, or else the choices.
pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 30;
    let candidates: Vec<&str> = candidates.into_iter().collect();
    match closest(typed, candidates.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if candidates.len() > SHOWN => format!("choose from {}, ...", candidates[..SHOWN].join(", ")),
        None => format!("choose from {}", candidates.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_get_the_name_and_strangers_get_the_list() {
        let names = ["fcfs", "first-fit", "memory"];
        assert_eq!(closest("fcsf", names), Some("fcfs"));
        assert_eq!(closest("First_Fit", names), Some("first-fit"));
        assert_eq!(closest("mem", names), Some("memory"));
        assert_eq!(did_you_mean("zebra", names), "choose from fcfs, first-fit, memory");
    }
}
