//! What is said of a file that is in none of the formats: what it looks like, and what to give in its place.

use crate::Problem;
use crate::error::quoted;

/// What a file looks like, and what to do about it.
type Looks = (&'static str, &'static str);

const TO_TABLE: &str = "save its tasks as a table, with a row for each and a column `work` for the run time";
const TO_SACCT: &str = "give the jobs that have run: what `sacct --json` prints, or the folder from `loadloom collect`";

pub(crate) const JSON: Looks = ("JSON, of none of the kinds that are read", TO_TABLE);
pub(crate) const XML: Looks = ("XML, and is no workflow in Pegasus' DAX", TO_TABLE);

/// The last part of such a message.
pub(crate) const WHAT_IS_READ: &str = "Loadloom reads tables (CSV, xlsx and Parquet), SWF, the logs of Slurm, PBS, LSF, Grid Engine and GNU \
    parallel, kubectl's JSON, workflows and public traces; docs/formats.md lists them all";

/// Files that people take for ones that are read, each with texts that it has near its beginning.
#[rustfmt::skip]
const KNOWN: [(&[&str], Looks); 17] = [
    (&["apiVersion:"], ("Kubernetes' YAML, which is not read", "give kubectl `-o json`")),
    (&["\"api_version\"", "\"metadata\""], ("objects of Kubernetes with the names of its Python client", "give what `kubectl get -o json` prints")),
    (&["READY ", "RESTARTS "], ("kubectl's table of pods, which has no requests", "give kubectl `-o json`")),
    (&["ROLES ", "VERSION"], ("kubectl's table of nodes, which has no sizes", "give kubectl `-o json`")),
    (&["\"job_state\"", "\"job_id\""], ("the queue as `squeue --json` prints it", TO_SACCT)),
    (&["JOBID", "NODELIST"], ("the queue as `squeue` prints it", TO_SACCT)),
    (&["JobId=", "JobName="], ("what `scontrol show job` prints", TO_SACCT)),
    (&["[20", " JobId="], ("slurmctld's log of messages", "give its log of completed jobs, which `JobCompLoc` names, or what `sacct --json` prints")),
    (&["Job_Name", "job_state"], ("what PBS's `qstat -f` prints", "give the files in server_priv/accounting")),
    (&["\nqname ", "\njobnumber "], ("what Grid Engine's `qacct -j` prints", "give the file `accounting` in $SGE_ROOT/$SGE_CELL/common")),
    (&["\"JOB_NEW\" "], ("LSF's lsb.events", "give lsb.acct, which lies beside it")),
    (&["JOBID", "FROM_HOST"], ("what LSF's `bjobs` prints", "give lsb.acct")),
    (&["ClusterId", "ProcId"], ("jobs of HTCondor", "make a table of them with `condor_history -af:th`, and name its columns with --columns")),
    (&["\"collection_id\""], ("a table of Google's trace of 2019 that has no events of tasks", "give instance_events")),
    (&["<platform"], ("a platform of SimGrid", "give the machines as a table, with `name`, `count`, `cores` and `speed`")),
    (&["<html"], ("a web page, as a failed download leaves", "download the file itself")),
    (&["#!/"], ("a script", "to run it, list its commands for `loadloom run`; to replay it, give the log of a run")),
];

fn known(preview: &str) -> Option<Looks> {
    KNOWN.iter().find(|(texts, _)| texts.iter().all(|text| preview.contains(text))).map(|&(_, looks)| looks)
}

/// The fault of a text that, if nothing more is known of it, has these `looks`.
pub(crate) fn problem(preview: &str, looks: Looks) -> Problem {
    let (what, cure) = known(preview).unwrap_or(looks);
    Problem::new(format!("this looks like {what}"), format!("{cure}. {WHAT_IS_READ}"))
}

/// The fault of a text that is left to be a table with this `header`, if it is plainly none.
pub(crate) fn in_place_of_table(preview: &str, header: &[String]) -> Option<Problem> {
    let mut lines = preview.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
    let first = lines.next().unwrap_or_default().trim();
    // Names in Base64 end in `=` too.
    let is_setting = first.split_once('=').is_some_and(|(_, value)| {
        !value.starts_with([',', ';', '\t', '=']) || !first.starts_with(char::is_alphanumeric)
    });
    let width = |line: &str| line.split_whitespace().count();
    let looks = match header.len() {
        _ if is_setting || first.starts_with('[') => {
            ("settings or a log, of none of the kinds that are read", TO_TABLE)
        }
        2.. => return None,
        _ if width(first) > 1
            && lines.next().is_some_and(|next| width(next) == width(first))
            && !first.ends_with('.') =>
        {
            ("a table with spaces between its columns", "put commas or tabs between them")
        }
        _ if width(first) > 2 || first.ends_with(':') || known(preview).is_some() => {
            ("text that is no table", TO_TABLE)
        }
        _ => return None,
    };
    let Problem { cause, cure } = problem(preview, looks);
    Some(Problem::new(format!("{cause}; it begins with {}", quoted(first)), cure))
}
