//! Features of nodes, and what jobs ask of them. A type of GPU counts as the feature `gpu:TYPE`.

use super::values::is_blank;

/// The most lists that a constraint may come to.
const MAX_ALTERNATIVES: usize = 64;

/// Lists of features, of which a node must have all of one.
type Alternatives = Vec<Vec<String>>;

/// Those of a node with these features and generic resources, such as `gpu:a100:4(S:0,1)`.
pub(super) fn of_node(features: &str, gres: &str) -> Vec<String> {
    let named = features.split(',').filter(|name| !is_blank(name)).map(str::to_owned);
    let types = gres.split(',').filter_map(|entry| {
        let kind = entry.split('(').next()?.strip_prefix("gpu:")?.split(':').next()?;
        kind.contains(|c: char| !c.is_ascii_digit()).then(|| format!("gpu:{kind}"))
    });
    named.chain(types).collect()
}

/// Reads terms up to a closing bracket. Slurm takes `&` and `|` from left to right.
fn expression(rest: &mut &str, depth: usize) -> Option<Alternatives> {
    let (mut whole, mut is_and) = (vec![Vec::new()], true);
    loop {
        let term = match rest.strip_prefix(['(', '[']) {
            Some(inner) if depth < 3 => {
                *rest = inner;
                let term = expression(rest, depth + 1)?;
                *rest = rest.strip_prefix([')', ']'])?;
                term
            }
            _ => {
                let name;
                (name, *rest) = rest.split_at(rest.find(['&', ',', '|', ')', ']']).unwrap_or(rest.len()));
                vec![vec![
                    Some(name.trim()).filter(|name| !name.is_empty() && !name.contains(['*', '(', '[']))?.to_owned(),
                ]]
            }
        };
        whole = match is_and {
            true => whole.iter().flat_map(|own| term.iter().map(move |more| [&own[..], more].concat())).collect(),
            false => [whole, term].concat(),
        };
        if whole.len() > MAX_ALTERNATIVES || whole[0].len() > MAX_ALTERNATIVES {
            return None;
        }
        let Some(after) = rest.strip_prefix(['&', ',', '|']) else { return Some(whole) };
        (is_and, *rest) = (!rest.starts_with('|'), after);
    }
}

/// What a job with this `--constraint` and these trackable resources asks for. `None` if the constraint counts nodes, as
/// in `[a*2&b*4]`, or cannot be read.
pub(crate) fn of_job(constraint: &str, asked: &str) -> Option<Alternatives> {
    let types = asked.split(',').filter_map(|entry| Some(entry.strip_prefix("gres/")?.split_once('=')?.0));
    let types = Vec::from_iter(types.filter(|name| name.starts_with("gpu:")).map(str::to_owned));
    if is_blank(constraint) {
        return Some(Vec::from_iter((!types.is_empty()).then_some(types)));
    }
    let mut rest = constraint;
    let lists = expression(&mut rest, 0).filter(|_| rest.is_empty())?;
    Some(lists.into_iter().map(|list| [list, types.clone()].concat()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constraint_comes_to_lists_of_features() {
        let read = |text, asked| {
            of_job(text, asked).map(|lists| Vec::from_iter(lists.iter().map(|it| it.join("+"))).join(" "))
        };
        assert_eq!(read("a&b|c", "").unwrap(), "a+b c");
        assert_eq!(read("ib&(x|y)", "cpu=1,gres/gpu:a100=2,gres/gpu=2").unwrap(), "ib+x+gpu:a100 ib+y+gpu:a100");
        assert_eq!(read("[r1|r2]", "").unwrap(), "r1 r2");
        assert_eq!([read("[a*2&b*4]", ""), read("a&", ""), read("(a", "")], [None, None, None]);
        assert_eq!(of_node("ib,big", "gpu:a100:4(S:0,1),gpu:2"), ["ib", "big", "gpu:a100"]);
    }
}
