//! Values as Slurm prints them.

use loadloom_core::{Amounts, MAX_SECONDS, Resource, Tres, TresKind};

use crate::Problem;
use crate::error::quoted;
use crate::values::{date, looks_like_date, plain_number};

const MIB: f64 = 1024.0 * 1024.0;

/// Whether the text stands for no value.
pub(super) fn is_blank(text: &str) -> bool {
    ["", "None", "Unknown", "N/A", "(null)", "INVALID"].iter().any(|word| text.eq_ignore_ascii_case(word))
        || is_unlimited(text)
}

fn wrong(text: &str, what: &str, cure: &str) -> Problem {
    Problem::new(format!("{} is not {what}", quoted(text)), cure)
}

fn digits(text: &str) -> Option<f64> {
    let long = || text.starts_with(|c: char| c.is_ascii_digit()).then(|| text.parse().ok()).flatten();
    plain_number(text.as_bytes()).or_else(long).filter(|&value| value <= MAX_SECONDS)
}

/// A number, and the factor of its unit letter if it has one.
fn scaled(text: &str) -> Option<(f64, Option<f64>)> {
    let power = text.chars().next_back().and_then(|unit| "KMGTP".find(unit.to_ascii_uppercase()));
    match power {
        Some(power) => Some((digits(&text[..text.len() - 1])?, Some((1024u64 << (10 * power)) as f64))),
        None => Some((digits(text)?, None)),
    }
}

/// Whether the text says that a job has no time limit of its own.
pub(super) fn is_unlimited(text: &str) -> bool {
    ["UNLIMITED", "INFINITE", "Partition_Limit"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// Whether the text is a time of day in no stated zone, as sacct prints by default.
pub(super) fn is_local(text: &str) -> bool {
    text.split_once(':').is_some_and(|(_, rest)| !rest.contains(['+', '-', 'Z', 'U']))
}

/// Seconds since 1970. A time in no stated zone is taken as UTC.
pub(super) fn time(text: &str) -> Result<Option<f64>, Problem> {
    let cure = "run sacct with SLURM_TIME_FORMAT unset, so that it prints times like 2024-03-31T14:05:00";
    match text {
        _ if is_blank(text) => Ok(None),
        _ if looks_like_date(text) => date(text).map(Some),
        // SLURM_TIME_FORMAT=%s. Nine digits keep a count in a shifted row from passing as a time.
        _ => digits(text).filter(|&seconds| seconds >= 1e8).map(Some).ok_or_else(|| wrong(text, "a time", cure)),
    }
}

/// Seconds, from `[days-][hours:]minutes:seconds`.
pub(super) fn duration(text: &str) -> Result<Option<f64>, Problem> {
    if is_blank(text) {
        return Ok(None);
    }
    let seconds = || {
        let (days, clock) = text.split_once('-').unwrap_or(("0", text));
        let (rest, seconds) = clock.rsplit_once(':')?;
        let (hours, minutes) = rest.split_once(':').unwrap_or(("0", rest));
        let total = ((digits(days)? * 24.0 + digits(hours)?) * 60.0 + digits(minutes)?) * 60.0 + digits(seconds)?;
        (total <= MAX_SECONDS).then_some(total)
    };
    seconds().map(Some).ok_or_else(|| wrong(text, "a duration", "write it as sacct does, like 1-06:51:32 or 05:16"))
}

/// Seconds, from a time in slurm.conf. A lone number is minutes there, and one after `days-` is hours.
pub(super) fn period(text: &str) -> Result<f64, Problem> {
    let full = match (text.contains('-'), text.matches(':').count()) {
        (true, 0) => format!("{text}:0:0"),
        (true, 1) | (false, 0) => format!("{text}:0"),
        _ => text.to_owned(),
    };
    let seconds = duration(&full).ok().flatten();
    seconds.ok_or_else(|| wrong(text, "a time span", "write minutes, or days and hours like 7-0"))
}

/// A plain number.
pub(super) fn number(text: &str) -> Result<Option<f64>, Problem> {
    match is_blank(text) {
        true => Ok(None),
        false => digits(text).map(Some).ok_or_else(|| wrong(text, "a number", "write one like 12")),
    }
}

/// A count above zero. Slurm prints 2048 as `2K`.
pub(super) fn count(text: &str) -> Result<Option<f64>, Problem> {
    if is_blank(text) {
        return Ok(None);
    }
    let count = scaled(text).map(|(value, unit)| (value * unit.unwrap_or(1.0)).round());
    let count = count.filter(|&count| count <= Amounts::limit(Resource::Cores));
    count.map(positive).ok_or_else(|| wrong(text, "a count up to 1e9", "write one like 12"))
}

/// A limit on a count, which may be zero. `None` if there is none.
pub(super) fn limit(text: &str) -> Result<Option<f64>, Problem> {
    if is_blank(text) || text == "-1" { Ok(None) } else { Ok(count(text)?.or(Some(0.0))) }
}

/// How many cores the CPUs in a list such as `0-3,8` are on. Slurm numbers the threads of a core one after another.
pub(super) fn cores_of(list: &str, threads: u64) -> Result<Option<f64>, Problem> {
    if is_blank(list) {
        return Ok(None);
    }
    let core = |cpu: &str| cpu.trim().parse::<u32>().ok().map(|cpu| u64::from(cpu) / threads);
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some((core(first)?, core(last)? + 1))
    };
    let ranges: Option<Vec<_>> = list.split(',').map(range).collect();
    let mut ranges = ranges.ok_or_else(|| wrong(list, "a list of CPUs", "write one like 0-3,8"))?;
    ranges.sort_unstable();
    let (cores, _) = ranges
        .into_iter()
        .fold((0, 0), |(cores, seen), (first, end)| (cores + end.saturating_sub(first.max(seen)), end.max(seen)));
    Ok(Some(cores as f64))
}

fn positive(value: f64) -> Option<f64> {
    (value > 0.0).then_some(value)
}

fn size(text: &str, bare_bytes: f64) -> Result<Option<f64>, Problem> {
    if is_blank(text) {
        return Ok(None);
    }
    let mib = scaled(text).map(|(value, unit)| value * unit.unwrap_or(bare_bytes) / MIB);
    let mib = mib.filter(|&mib| mib <= Amounts::limit(Resource::Memory));
    mib.map(positive).ok_or_else(|| wrong(text, "an amount of memory up to 1e12 MiB", "write one like 4000M or 4G"))
}

/// MiB above zero, of memory that is asked for or installed. A bare number is MiB.
pub(super) fn memory(text: &str) -> Result<Option<f64>, Problem> {
    size(text, MIB)
}

/// MiB above zero, of memory that was measured. A bare number is bytes.
pub(super) fn measured(text: &str) -> Result<Option<f64>, Problem> {
    size(text, 1.0)
}

/// The MiB of a whole job, from `ReqMem`. Before Slurm 21.08 that ends in `c` for each CPU or `n` for each node.
pub(super) fn requested(text: &str, cores: f64, nodes: f64) -> Result<Option<f64>, Problem> {
    let per = |suffix, times| Some((text.strip_suffix(suffix)?, times));
    let (size, times) = per('c', cores).or(per('n', nodes)).or(per('?', 1.0)).unwrap_or((text, 1.0));
    // Slurm marks an amount as per CPU in its highest bit, of 32 or of 64, and some versions print the mark too.
    const MARK: f64 = (1u64 << 31) as f64;
    let wide = size.trim_end_matches('M').parse::<u64>().ok().and_then(|marked| marked.checked_sub(1 << 63));
    Ok(match wide {
        Some(mib) => positive(mib as f64 * cores),
        None => memory(size)?.and_then(|mib| match (MARK..1.01 * MARK).contains(&mib) {
            true => positive((mib - MARK) * cores),
            false => Some(mib * times),
        }),
    })
}

/// One entry of a list of trackable resources, such as `cpu=2,mem=4G`; empty if it has none.
pub(super) fn tres<'a>(list: &'a str, name: &str) -> &'a str {
    list.split(',').find_map(|entry| entry.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default()
}

/// What the name of a trackable resource stands for, if a replay counts it.
pub(super) fn tres_kind(name: &str) -> Option<TresKind> {
    use TresKind::{Billing, Cpus, Gpus, Memory, Nodes};
    let kinds = [("cpu", Cpus), ("mem", Memory), ("gres/gpu", Gpus), ("node", Nodes), ("billing", Billing)];
    kinds.into_iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, kind)| kind)
}

/// `all`, with the entries of such a list as `read` takes them; and the names of those that a replay does not count.
fn tres_list(
    list: &str,
    mut all: Tres,
    read: impl Fn(TresKind, &str) -> Result<f64, Problem>,
) -> Result<(Tres, Vec<String>), Problem> {
    let mut others = Vec::new();
    for entry in list.split(',').map(str::trim).filter(|entry| !is_blank(entry)) {
        let (name, value) =
            entry.split_once('=').ok_or_else(|| wrong(entry, "a resource with its amount", "write one like cpu=8"))?;
        match tres_kind(name) {
            Some(kind) => all[kind] = read(kind, value)?,
            None => others.push(name.to_owned()),
        }
    }
    Ok((all, others))
}

/// Limits such as `cpu=64,mem=500G`.
pub(super) fn tres_limits(list: &str) -> Result<(Tres, Vec<String>), Problem> {
    tres_list(list, Tres::UNLIMITED, |kind, text| match kind {
        TresKind::Memory if text != "-1" => Ok(memory(text)?.unwrap_or(0.0)),
        _ => Ok(limit(text)?.unwrap_or(f64::INFINITY)),
    })
}

/// Weights such as `CPU=1.0,Mem=0.25G`, where that of memory is for a GiB. Without a letter it is for a MiB.
pub(super) fn tres_weights(list: &str) -> Result<(Tres, Vec<String>), Problem> {
    tres_list(list, Tres::default(), |kind, text| {
        let (sign, size) = text.strip_prefix('-').map_or((1.0, text), |size| (-1.0, size));
        let (weight, unit) =
            scaled(&format!("0{size}")).ok_or_else(|| wrong(text, "a weight", "write one like 2.5 or 0.25G"))?;
        Ok(sign * weight / unit.map_or(1.0, |unit| if kind == TresKind::Memory { unit / MIB } else { unit }))
    })
}

/// The GPUs in such a list, where those of each type may be listed beside their sum.
pub(super) fn tres_gpus(list: &str) -> Result<Option<f64>, Problem> {
    let typed = list.split(',').filter_map(|entry| Some(entry.strip_prefix("gres/gpu:")?.split_once('=')?.1));
    count(tres(list, "gres/gpu"))?.map_or_else(|| sum(typed), |all| Ok(Some(all)))
}

/// The GPUs in a list of generic resources, such as `gpu:a100:4(S:0,1),mps:400`.
pub(crate) fn gres_gpus(list: &str) -> Result<Option<f64>, Problem> {
    sum(list.split(',').filter_map(|entry| {
        let mut parts = entry.split('(').next()?.split(':');
        parts.next().filter(|name| name.eq_ignore_ascii_case("gpu"))?;
        Some(parts.next_back().filter(|last| scaled(last).is_some()).unwrap_or("1"))
    }))
}

fn sum<'a>(counts: impl Iterator<Item = &'a str>) -> Result<Option<f64>, Problem> {
    counts.map(|text| count(text).map(Option::unwrap_or_default)).sum::<Result<f64, _>>().map(positive)
}

/// Whether the text is like `123`, `123_4`, `123_[5-9]` or `123+0`, with or without a step.
pub(super) fn is_job_id(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    rest.len() < text.len() && (rest.is_empty() || rest.starts_with(['_', '+', '.']) && !rest.contains(' '))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_parts_of_a_clock_are_minutes_and_seconds() {
        let read = ["1-06:51:32", "00:05:16", "01:07.5", "UNLIMITED"].map(|text| duration(text).unwrap());
        assert_eq!(read, [Some(111_092.0), Some(316.0), Some(67.5), None]);
        assert!(duration("1440").is_err());
    }

    #[test]
    fn a_span_of_slurm_conf_begins_with_minutes_or_days() {
        let read = ["90", "1:30", "1:30:00", "7-0", "1-2:30", "0"].map(|text| period(text).unwrap());
        assert_eq!(read, [5400.0, 90.0, 5400.0, 604_800.0, 95_400.0, 0.0]);
    }

    #[test]
    fn requested_memory_is_for_the_whole_job() {
        // Six cores on two nodes.
        let read = ["100M", "2048K", "1.5Gn", "500Mc", "0n", "0?"].map(|text| requested(text, 6.0, 2.0).unwrap());
        assert_eq!(read, [Some(100.0), Some(2.0), Some(3072.0), Some(3000.0), None, None]);
    }

    #[test]
    fn the_highest_bit_marks_memory_per_cpu() {
        // 2^31 + 3,000 and 2^63 + 3,000, for each of eight CPUs.
        for text in ["2147486648Mn", "2147486648M", "2147486648", "9223372036854778808Mn"] {
            assert_eq!(requested(text, 8.0, 2.0), Ok(Some(24_000.0)), "{text}");
        }
    }

    #[test]
    fn gpus_are_counted_once() {
        assert_eq!(tres_gpus("cpu=2,gres/gpu:a100=2,gres/gpu=2,gres/gpumem=9G"), Ok(Some(2.0)));
        assert_eq!(tres_gpus("gres/gpu:a100=2,gres/gpu:t4=1"), Ok(Some(3.0)));
        assert_eq!(gres_gpus("gpu:rtx:8(S:0,1),gpu:t4,mps:400,gpu_mem:16G"), Ok(Some(9.0)));
        assert_eq!(gres_gpus("(null)"), Ok(None));
    }
}
