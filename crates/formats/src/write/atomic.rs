//! Output files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::{Error, Problem};

/// A place for output that is known to be writable.
#[derive(Clone, Debug)]
pub struct OutputFile {
    path: PathBuf,
}

impl OutputFile {
    /// Checks the place now, so that a mistake shows before a long run and not after it. `-` is standard output.
    pub fn new(path: &Path) -> Result<Self, Error> {
        // A link stays a link, and the file that it points to is replaced.
        let output =
            Self { path: fs::canonicalize(path).ok().filter(|_| path.is_symlink()).unwrap_or_else(|| path.to_owned()) };
        if path.is_dir() {
            return Err(output.fail(&io::ErrorKind::IsADirectory.into()));
        }
        if !output.is_stdout() && !output.is_stream() {
            output.temporary().map_err(|error| output.fail(&error))?;
        }
        Ok(output)
    }

    /// Whether this is standard output.
    pub fn is_stdout(&self) -> bool {
        self.path == Path::new("-")
    }

    /// A device or a pipe cannot be replaced, only written to.
    fn is_stream(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|metadata| !metadata.is_file())
    }

    fn temporary(&self) -> io::Result<tempfile::NamedTempFile> {
        let folder = self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // Made by hand, so that it gets the usual permissions and not a temporary file's.
        tempfile::Builder::new().prefix(".loadloom-").make_in(folder, |path| File::create_new(path))
    }

    /// Writes the content beside the file, and then puts it in the file's place.
    pub fn write(&self, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
        let fill = |target: &mut dyn Write| {
            let mut buffered = BufWriter::with_capacity(1 << 16, target);
            content(&mut buffered).and_then(|()| buffered.flush())
        };
        let written = if self.is_stdout() {
            fill(&mut io::stdout().lock())
        } else if self.is_stream() {
            File::create(&self.path).and_then(|mut stream| fill(&mut stream))
        } else {
            self.temporary().and_then(|mut file| {
                fill(file.as_file_mut())?;
                file.as_file().sync_all()?;
                file.persist(&self.path).map(drop).map_err(|error| error.error)
            })
        };
        // A reader that has seen enough, such as `head`, is no fault.
        written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(self.fail(&error)) })
    }

    fn fail(&self, error: &io::Error) -> Error {
        let cure = "check that the folder exists, is writable and has space";
        Problem::new(format!("cannot write it: {error}"), cure).at(&self.path.display().to_string(), None)
    }
}
