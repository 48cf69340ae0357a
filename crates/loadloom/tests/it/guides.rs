//! Runs the commands in the README and the guides, page by page and as they are written.
//!
//! - Each line of an `sh` block is a command. So is a line that begins with `$ ` in any block, and what follows it must
//!   be in its output, but for what `...` leaves out.
//! - A block whose fence has `title=NAME` is written to that file, and so is what follows `$ cat NAME`.
//! - A command that cannot run here must be in [`ELSEWHERE`]. The `python` blocks are run by the package's tests.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::live::cluster::Cluster;
use crate::logs::folder::{CONF, SINCE, bursts};
use crate::support::{Sandbox, finish, project, traces};

/// How a command begins, and who has to run it. For `run`, another test or a script does, and `.ci/run` fails unless
/// that has [recorded](record) the very command as `ran`. Those for `release` build from nothing or take minutes, and
/// `.ci/release.sh` runs them from the record. Timings need a quiet machine, so `nobody` runs the benchmarks.
const ELSEWHERE: &[(&str, &str)] = &[
    ("cargo test", "run"),
    ("pip install ./python", "run"),
    (".ci/python.sh", "run"),
    ("SLURM_TIME_FORMAT=%s sacct ", "run"),
    ("(scontrol show config; ", "run"),
    ("loadloom compare jobs.psv --cluster \"${SLURM_CONF", "run"),
    ("loadloom collect ", "run"),
    ("kubectl ", "run"),
    ("loadloom compare pods.json ", "run"),
    ("loadloom simulate dump.json ", "run"),
    ("loadloom size dump.json", "run"),
    ("loadloom schedule-pods ", "run"),
    ("cargo run --release ", "release"),
    ("cargo install ", "release"),
    ("sudo .ci/slurm-cluster.sh install", "release"),
    ("eval \"$(.ci/slurm-cluster.sh up ", "release"),
    (".ci/slurm-cluster.sh down ", "release"),
    ("python3 bench/run.py", "nobody"),
];

/// Adds a command to the list of this name in the folder `LOADLOOM_COMMANDS`, if that is set.
pub(crate) fn record(list: &str, line: &str) {
    let Some(folder) = std::env::var_os("LOADLOOM_COMMANDS") else { return };
    let mut file = std::fs::File::options().create(true).append(true).open(Path::new(&folder).join(list)).unwrap();
    let command = line.split_once("  #").map_or(line, |(command, _)| command);
    file.write_all((Vec::from_iter(command.split_whitespace()).join(" ") + "\n").as_bytes()).unwrap();
}

/// What a command may begin with to be run here.
const PROGRAMS: [&str; 3] = ["loadloom ", "cat ", "echo "];

enum Step {
    File { name: String, content: String },
    Command { line: String, shown: Vec<String> },
}

fn pages() -> Vec<(String, String)> {
    let guides = std::fs::read_dir(project("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = guides.filter(|path| path.extension().is_some_and(|end| end == "md")).chain([project("README.md")]);
    let read =
        |path: PathBuf| (path.file_name().unwrap().display().to_string(), std::fs::read_to_string(path).unwrap());
    paths.map(read).collect()
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        let (fence, body) = block.split_once('\n').unwrap();
        if let Some((_, name)) = fence.split_once("title=") {
            steps.push(Step::File { name: name.to_owned(), content: body.to_owned() });
            continue;
        }
        let first = steps.len();
        for line in body.replace("\\\n", " ").lines().map(str::trim_start) {
            let is_command = ["sh", "bash", "shell"].contains(&fence) || line.starts_with("loadloom ");
            let command = line.strip_prefix("$ ").or(Some(line).filter(|_| is_command));
            match (command, steps[first..].last_mut()) {
                (Some(line), _) if line.is_empty() || line.starts_with('#') => {}
                (Some(_), _) if line.starts_with("$ cat ") => {
                    steps.push(Step::File { name: line["$ cat ".len()..].to_owned(), content: String::new() });
                }
                (Some(line), _) => steps.push(Step::Command { line: line.to_owned(), shown: Vec::new() }),
                (None, Some(Step::File { content, .. })) => content.extend([line, "\n"]),
                (None, Some(Step::Command { shown, .. })) => shown.push(line.to_owned()),
                (None, None) => {}
            }
        }
    }
    steps
}

pub(crate) fn shell(folder: &Sandbox, line: &str) -> Command {
    let program = Path::new(env!("CARGO_BIN_EXE_loadloom")).parent().unwrap().to_owned();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths([program].into_iter().chain(std::env::split_paths(&path))).unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", line]).current_dir(folder.path("")).env("PATH", path);
    shell
}

/// A folder with the files that the pages take a reader to have.
fn furnish() -> Sandbox {
    let job =
        |id: usize| format!("{id} {} 0 {} {} -1 -1 -1 900 -1 1 1 1 1 1 1 -1 -1\n", id * 60, id * 37 % 900, 1 + id % 8);
    let row = |id: usize| {
        format!("{id}|2024-03-{0:02}T09:00:00|2024-03-{0:02}T10:00:00|0{1}:00:00|2\n", 1 + id / 8, 1 + id % 7)
    };
    let month: String = (0..240).map(row).collect();
    let folder = Sandbox::new()
        .with("jobs.psv", format!("JobID|Submit|Start|Elapsed|NCPUS\n{month}"))
        .with("old.txt", month)
        .with("cluster.txt", "NodeName=n[1-2] CPUs=4\n")
        .with("log.swf", format!("; MaxProcs: 32\n{}", (1..200).map(job).collect::<String>()))
        .with("commands.txt", "echo one\necho two\n");
    let queue =
        format!("JobID,Submit,User,Partition,Timelimit,ReqTRES\n1007,{},ann,main,10:00,cpu=2\n", SINCE + 86_000);
    let month = bursts(CONF).with("queue.csv", queue);
    finish(Command::new("cp").arg("-R").arg(month.path("")).arg(folder.path("month")), b"").ok();
    let made = "mkdir data && cp commands.txt data && gzip log.swf && \
                loadloom generate cluster --count 4 --cores 4 -o machines.csv && \
                loadloom generate tasks --count 100 --work uniform:1min,10min --cores choice:1,2 -o tasks.csv";
    finish(&mut shell(&folder, made), b"").ok();
    for script in ["fetch.sh", "fit", "plot.py"] {
        finish(&mut shell(&folder, &format!("echo true > {script} && chmod +x {script}")), b"").ok();
    }
    folder
}

/// Brings in the public files that a command names. Returns false if there is one and they are missing.
fn fetch_public_files(folder: &Sandbox, line: &str) -> bool {
    const PUBLIC: [(&str, &str); 1] = [("KTH-SP2-1996-2.1-cln.swf.gz", "swf/KTH-SP2-1996-2.1-cln.swf.gz")];
    PUBLIC.iter().filter(|(name, _)| line.contains(name)).all(|(name, path)| {
        let copy =
            |(shared, _): (PathBuf, _)| std::fs::write(folder.path(name), std::fs::read(shared.join(path)).unwrap());
        traces().map(copy).transpose().unwrap().is_some()
    })
}

/// Runs a command, or finds who does. The error says what is wrong.
fn follow(folder: &Sandbox, line: &str, shown: &[String]) -> Result<(), String> {
    if let Some((_, list)) = ELSEWHERE.iter().find(|(start, _)| line.starts_with(start)) {
        record(list, line);
        return Ok(());
    }
    if !PROGRAMS.iter().any(|program| line.starts_with(program)) {
        return Err("no test runs it; have one do so, and name that in ELSEWHERE".to_owned());
    }
    if !fetch_public_files(folder, line) {
        return Ok(());
    }
    let output = match line.contains("--on slurm").then(Cluster::take) {
        None => finish(&mut shell(folder, line), b""),
        Some(Some(cluster)) => finish(&mut cluster.aimed(shell(folder, line)), b""),
        Some(None) => return Ok(()),
    };
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let printed = words(&format!("{} {}", output.stdout, output.stderr));
    let mut parts = shown.iter().flat_map(|line| line.split("[...]")).flat_map(|part| part.split("..."));
    match (output.code, parts.find(|part| !printed.contains(&words(part)))) {
        (Some(0), None) => Ok(()),
        (Some(0), Some(part)) => Err(format!("it does not print `{part}`, but\n{}", output.stdout)),
        (code, _) => Err(format!("it exits with {code:?}: {}", output.stderr)),
    }
}

#[test]
fn every_command_in_a_block_works_as_shown() {
    let (mut faults, mut commands) = (Vec::new(), 0);
    for (name, page) in pages() {
        let folder = furnish();
        for step in steps(&page) {
            match step {
                Step::File { name, content } => std::fs::write(folder.path(&name), content).unwrap(),
                Step::Command { line, shown } => {
                    commands += 1;
                    faults
                        .extend(follow(&folder, &line, &shown).err().map(|fault| format!("{name}: {line}\n  {fault}")));
                }
            }
        }
    }
    assert!(faults.is_empty() && commands > 25, "of {commands} commands:\n{}", faults.join("\n"));
}

/// Those in sentences are often patterns, such as `loadloom inspect FILE`.
#[test]
fn every_command_in_a_sentence_has_the_flags_that_it_is_given() {
    let folder = Sandbox::new();
    for (name, page) in pages() {
        let quoted = page.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2));
        for words in quoted.filter_map(|text| text.strip_prefix("loadloom ")) {
            let words: Vec<&str> = words.split_whitespace().collect();
            let depth = if words[0] == "generate" { words.len().min(2) } else { 1 };
            let help = folder.run(&format!("{} --help", words[..depth].join(" "))).ok().stdout;
            let unknown = words.iter().find(|word| word.starts_with("--") && !help.contains(*word));
            assert_eq!(unknown, None, "{name}: {words:?}");
        }
    }
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_guide() {
    let anchor = |heading: &str| -> String {
        let kept = heading.trim_start_matches('#').trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.map(|c| if c == ' ' { '-' } else { c.to_ascii_lowercase() }).collect()
    };
    let (readme, mut broken) = (std::fs::read_to_string(project("README.md")).unwrap(), Vec::new());
    for (name, page) in pages() {
        let folder = project(if name == "README.md" { "" } else { "docs" });
        let links = page.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, part) = link.split_once('#').unwrap_or((link, ""));
            let path = folder.join(if file.is_empty() { &name } else { file });
            let has_part = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == part);
            if !path.exists() || !part.is_empty() && !std::fs::read_to_string(path).is_ok_and(has_part) {
                broken.push(format!("{name}: {link}"));
            }
        }
        if name != "README.md" && !readme.contains(&format!("](docs/{name}) |")) {
            broken.push(format!("the README's table lacks {name}"));
        }
    }
    assert_eq!(broken, Vec::<String>::new());
}
