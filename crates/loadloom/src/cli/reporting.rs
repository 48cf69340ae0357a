//! The arguments of every command that can write a report.

use std::path::{Path, PathBuf};

use clap::ValueHint;
use loadloom_formats::write::OutputFile;
use loadloom_report::page::Page;
use loadloom_report::units::counted;

use crate::Error;
use crate::console;

/// Flatten this into a command's arguments, call [`Self::open`] before the work, and [`Outputs::write`] after it.
#[derive(clap::Args)]
pub(super) struct Reporting {
    /// Write a report with charts, as one file that opens offline
    #[arg(long, value_name = "OUT.html", value_hint = ValueHint::FilePath, help_heading = "Report")]
    report: Option<PathBuf>,

    /// Write the report's charts as SVG, and its tables as Markdown and LaTeX, into this folder
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = "Report")]
    export: Option<PathBuf>,
}

/// Places for a report that are known to be writable.
pub(super) struct Outputs<'a> {
    report: Option<(&'a Path, OutputFile)>,
    export: Option<&'a Path>,
}

/// Makes a folder for output, with its parents.
pub(super) fn make_folder(folder: &Path) -> Result<(), Error> {
    std::fs::create_dir_all(folder).map_err(|error| {
        Error::input(format!("{}: cannot make the folder: {error}", folder.display()), "check the path")
    })
}

impl Reporting {
    /// Checks the places, so that a mistake shows before a long run.
    pub(super) fn open(&self) -> Result<Outputs<'_>, Error> {
        if [&self.report, &self.export].into_iter().flatten().any(|path| path == Path::new("-")) {
            return Err(Error::input("a report cannot go to standard output", "give it a name, such as report.html"));
        }
        if let Some(folder) = &self.export {
            make_folder(folder)?;
            OutputFile::new(&folder.join("figure.svg")).map_err(Error::file)?;
        }
        let report = self.report.as_deref().map(|path| OutputFile::new(path).map(|file| (path, file)));
        Ok(Outputs { report: report.transpose().map_err(Error::file)?, export: self.export.as_deref() })
    }
}

impl Outputs<'_> {
    /// Whether anything was asked for.
    pub(super) fn wanted(&self) -> bool {
        self.report.is_some() || self.export.is_some()
    }

    /// Writes what was asked for. `page` is not called if nothing was.
    pub(super) fn write(&self, page: impl FnOnce() -> Page) -> Result<(), Error> {
        let Some(page) = self.wanted().then(page) else { return Ok(()) };
        let put = |file: &OutputFile, text: &str| file.write(|out| out.write_all(text.as_bytes()));
        if let Some((path, file)) = &self.report {
            put(file, &page.html()).map_err(Error::output)?;
            console::note(format!("the report is in {}", path.display()));
        }
        if let Some(folder) = self.export {
            let files = page.exports();
            for (name, text) in &files {
                OutputFile::new(&folder.join(name)).and_then(|file| put(&file, text)).map_err(Error::output)?;
            }
            console::note(format!("{} of charts and tables are in {}", counted(files.len(), "file"), folder.display()));
        }
        Ok(())
    }
}
