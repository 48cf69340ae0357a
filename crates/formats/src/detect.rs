//! Tells a file's format from its first lines.

use crate::logs::{google, grid_engine, lsf, mappings, pbs};
use crate::text::dialect::Dialect;
use crate::{
    Columns, Format, Problem, alibaba, alibaba_gpu, cluster, etc, foreign, kubernetes, nextflow, slurm, swf, tasks, vms,
};

/// How many lines are looked at for a record of a log, which may begin with others.
const FIRST_LINES: usize = 100;

fn of_json(preview: &str) -> Option<Format> {
    let has = |key: &str| preview.contains(&format!("\"{key}\""));
    let found = [
        (kubernetes::is_list(has), Format::Kubernetes),
        (has("schemaVersion"), Format::WfFormat),
        (has("subtime") || has("nb_res") || has("profiles") && has("delay"), Format::Batsim),
        (has("attempts") && has("jobid"), Format::Philly),
        (has("collection_id") && has("instance_index") && has("type"), Format::Google2019),
        (has("job_number") && has("qname"), Format::GridEngine),
    ];
    let found = found.into_iter().find(|&(is_it, _)| is_it).map(|(_, format)| format);
    found.or_else(|| slurm::json::detect(has)).or(has("workflow").then_some(Format::WfFormat))
}

/// Whether a line is of a cluster in TOML, even if it has a fault.
fn is_toml(line: &str) -> bool {
    let key = line.split(['=', '.']).next().unwrap_or_default().trim();
    line.starts_with("[[")
        || line.starts_with("[machine")
        || line.contains('=') && (["machine", "host"].contains(&key) || cluster::SCHEMA.has_exactly(key))
}

/// A table that could be either kind is taken for `expected`. The error says what else the text seems to be.
pub(crate) fn detect(preview: &str, given: &Columns, expected: Format) -> Result<Format, Problem> {
    let content = || preview.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', '`']));
    let first = content().next().unwrap_or_default();
    let is_array = first.starts_with('[')
        && content().flat_map(str::chars).skip(1).find(|c| !c.is_whitespace()).is_some_and(|c| "{]".contains(c));
    if first.starts_with('{') || is_array {
        return of_json(preview).ok_or_else(|| foreign::problem(preview, foreign::JSON));
    } else if first.starts_with('<') {
        return preview.contains("adag").then_some(Format::Dax).ok_or_else(|| foreign::problem(preview, foreign::XML));
    }
    let begins_log = |is_record: fn(&str) -> bool| given.is_empty() && content().take(FIRST_LINES).any(is_record);
    let found = [
        (etc::is_header(first), Format::Etc),
        (given.is_empty() && vms::bitbrains::is_header(first), Format::Bitbrains),
        (given.is_empty() && pbs::is_record(first) && preview.contains('='), Format::Pbs),
        (first.starts_with('"') && begins_log(lsf::is_record), Format::Lsf),
        (begins_log(grid_engine::is_record), Format::GridEngine),
    ];
    let found = found.into_iter().find(|&(is_it, _)| is_it).map(|(_, format)| format);
    if let Some(format) = found.or_else(|| slurm::detect(preview, given)) {
        return Ok(format);
    }
    let header = Dialect::sniff_with(preview, given, |name| {
        tasks::SCHEMA.has(name) || cluster::SCHEMA.has(name) || nextflow::SCHEMA.has(name)
    })
    .header;
    let published = || mappings::detect(preview, &header).or_else(|| google::detect(preview, &header));
    if let Some(format) = given.is_empty().then(published).flatten() {
        return Ok(format);
    }
    let count = |known: &dyn Fn(&str) -> bool| header.iter().take(1000).filter(|name| known(name)).count();
    let (in_tasks, in_cluster) = (|name: &str| tasks::SCHEMA.has(name), |name: &str| cluster::SCHEMA.has(name));
    let has_work =
        count(&|name| ["work", "runtime", "run_time"].contains(&name) || tasks::SCHEMA.type_in(name).is_some()) > 0;
    // Our own name for a column counts for more than what people also call one of the other table.
    let is_only = |own: bool, other: bool, read: bool, also: bool| read && (!also || own && !other);
    let exactly = |name: &str| (tasks::SCHEMA.has_exactly(name), cluster::SCHEMA.has_exactly(name));
    let only_tasks = count(&|name| is_only(exactly(name).0, exactly(name).1, in_tasks(name), in_cluster(name)));
    let only_cluster = count(&|name| is_only(exactly(name).1, exactly(name).0, in_cluster(name), in_tasks(name)));
    let no_table =
        count(&|name| !name.starts_with(['[', ';']) && !name.contains('=') && (in_tasks(name) || in_cluster(name)))
            == 0;

    if !has_work && given.is_empty() && alibaba_gpu::is_list(preview) {
        return Ok(Format::AlibabaGpu);
    } else if !has_work && alibaba::detect(preview, given) {
        return Ok(Format::Alibaba2018);
    }
    let commented = first.starts_with(';') && first.contains(char::is_alphabetic) && no_table;
    Ok(if commented || content().find(|line| !line.starts_with(';')).is_some_and(swf::is_job) {
        Format::Swf
    } else if no_table && (first.starts_with('[') || first.contains('=')) && content().any(is_toml) {
        Format::ClusterToml
    } else if has_work {
        Format::Tasks
    } else if count(&|name| ["realtime", "native_id", "peak_rss"].contains(&name)) > 0 {
        Format::Nextflow
    } else if tasks::SCHEMA.is_met_by(&header) && (expected != Format::Cluster || only_tasks > only_cluster) {
        Format::Tasks
    } else if vms::table::is_table(preview, given) {
        Format::Use
    } else if only_cluster > only_tasks && (only_cluster > 1 || cluster::SCHEMA.is_met_by(&header)) {
        Format::Cluster
    } else if let Some(problem) =
        foreign::in_place_of_table(preview, &header).filter(|_| given.is_empty() && !cluster::SCHEMA.is_met_by(&header))
    {
        return Err(problem);
    } else {
        expected
    })
}
