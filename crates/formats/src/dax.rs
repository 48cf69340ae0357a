//! Pegasus DAX, versions 2.1 and 3. Entities other than XML's own five are never expanded.

use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::error::quoted;
use crate::text::lines::Lines;
use crate::workflow::{self, LineCounter, Step, Workflow};
use crate::{Error, Format, Problem, WorkloadFile};

/// DAX nests four deep.
const MAX_DEPTH: usize = 64;

fn malformed(error: impl std::fmt::Display) -> Problem {
    Problem::new(
        format!("this is not valid XML: {error}"),
        "check that the file is whole, and uses no entities of its own",
    )
}

fn attribute(element: &BytesStart<'_>, name: &str) -> Result<Option<String>, Problem> {
    let Some(attribute) = element.try_get_attribute(name).map_err(malformed)? else { return Ok(None) };
    Ok(Some(attribute.normalized_value(XmlVersion::Implicit1_0).map_err(malformed)?.trim().to_owned()))
}

fn required(element: &BytesStart<'_>, name: &str) -> Result<String, Problem> {
    let tag = element.local_name().into_inner();
    attribute(element, name)?
        .ok_or_else(|| Problem::new(format!("the `{tag}` has no `{name}`"), format!("add {name}=\"...\"")))
}

fn number(name: &str, text: &str) -> Result<f64, Problem> {
    text.trim()
        .parse()
        .map_err(|_| Problem::new(format!("the `{name}` {} is not a number", quoted(text)), "write one like 12.5"))
}

/// A job whose element is still open: version 3 gives its run time inside.
struct Job {
    id: String,
    kind: String,
    line: u64,
    seconds: Option<f64>,
    cores: Option<f64>,
    /// Name, whether it is written, bytes and line.
    files: Vec<(String, bool, f64, u64)>,
}

#[derive(Default)]
struct Parser {
    workflow: Workflow,
    job: Option<Job>,
    child: Option<String>,
    /// The key of the `profile` that is open.
    profile: Option<String>,
}

impl Parser {
    fn open(&mut self, element: &BytesStart<'_>, depth: usize, line: u64) -> Result<(), Problem> {
        let optional = |name| attribute(element, name)?.map(|text| number(name, &text)).transpose();
        match (depth, element.local_name().as_ref(), &mut self.job, &self.child) {
            (0, "adag", ..) => {
                self.workflow.name = attribute(element, "name")?.unwrap_or_else(|| "workflow".to_owned())
            }
            (0, ..) => {
                return Err(Problem::new("this XML is not a DAX: its root is not `adag`", "give a Pegasus DAX file"));
            }
            (1, "job", ..) => {
                let (id, kind) = (required(element, "id")?, attribute(element, "name")?.unwrap_or_default());
                self.job = Some(Job {
                    id,
                    kind,
                    line,
                    seconds: optional("runtime")?,
                    cores: optional("cores")?,
                    files: Vec::new(),
                });
            }
            (1, "dax" | "dag", ..) => {
                return Err(Problem::new("the workflow has a sub-workflow", "flatten it into jobs"));
            }
            (1, "child", ..) => self.child = Some(required(element, "ref")?),
            (2, "parent", _, Some(child)) => self.workflow.link(child, &required(element, "ref")?, line)?,
            (2, "profile", Some(_), _) => self.profile = attribute(element, "key")?,
            (2, "uses", Some(job), _) => {
                let name = attribute(element, "file")?.map_or_else(|| required(element, "name"), Ok)?;
                let (link, bytes) = (attribute(element, "link")?.unwrap_or_default(), optional("size")?.unwrap_or(0.0));
                for (writes, word) in [(false, "input"), (true, "output")] {
                    job.files.extend((link == word || link == "inout").then(|| (name.clone(), writes, bytes, line)));
                }
            }
            (MAX_DEPTH.., ..) => {
                return Err(Problem::new(format!("elements are nested over {MAX_DEPTH} deep"), "give a DAX file"));
            }
            _ => {}
        }
        Ok(())
    }

    fn text(&mut self, text: &str) -> Result<(), Problem> {
        match (self.profile.take().as_deref(), &mut self.job) {
            (Some("runtime"), Some(job)) => job.seconds = Some(number("runtime", text)?),
            (Some("cores"), Some(job)) => job.cores = Some(number("cores", text)?),
            _ => {}
        }
        Ok(())
    }

    /// An element at `depth` has closed.
    fn close(&mut self, depth: usize, file: &str) -> Result<(), Error> {
        self.profile = None;
        self.child.take_if(|_| depth == 1);
        let Some(Job { id, kind, line, seconds, cores, files }) = self.job.take_if(|_| depth == 1) else {
            return Ok(());
        };
        let no_time = || Problem::new(format!("the job {} has no run time", quoted(&id)), "add runtime=\"SECONDS\"");
        let step = |seconds| Step { id: &id, kind: &kind, seconds, cores, used_cores: None, memory_bytes: None };
        seconds
            .ok_or_else(no_time)
            .and_then(|seconds| self.workflow.add(&step(seconds), line))
            .map_err(|p| p.at(file, line))?;
        files.iter().try_for_each(|(name, writes, bytes, line)| {
            self.workflow.uses(name, *writes, *bytes, *line).map_err(|p| p.at(file, *line))
        })
    }
}

pub(crate) fn read(lines: &mut Lines<'_>) -> Result<WorkloadFile, Error> {
    let (file, text) = (lines.name(), lines.read_all(workflow::MAX_BYTES)?);
    let (mut reader, mut counter, mut parser, mut depth) =
        (Reader::from_str(&text), LineCounter::new(&text), Parser::default(), 0);
    reader.config_mut().expand_empty_elements = true;
    loop {
        let line = counter.line_at(reader.buffer_position() as usize);
        let fail = |problem: Problem| problem.at(file, line);
        match reader.read_event().map_err(|error| fail(malformed(error)))? {
            Event::Start(element) => {
                parser.open(&element, depth, line).map_err(fail)?;
                depth += 1;
            }
            Event::End(_) => {
                depth -= 1;
                parser.close(depth, file)?;
            }
            Event::Text(text) => parser.text(&text).map_err(fail)?,
            Event::GeneralRef(name) if !name.is_char_ref() && resolve_predefined_entity(&name).is_none() => {
                return Err(fail(malformed(format_args!("it uses the entity {}", quoted(&name)))));
            }
            Event::Eof if depth > 0 => return Err(fail(malformed("it ends before its elements are closed"))),
            Event::Eof => return parser.workflow.finish(file, Format::Dax),
            _ => {}
        }
    }
}
