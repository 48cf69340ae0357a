//! How an attempt gets to a job: through files in the state folder.
//!
//! Each job has a folder, its inbox. An attempt is a ticket in there, which the job must take before it runs the command.
//! Slurm alone cannot say that a job will never run: a submission that timed out may still arrive, and a job may start
//! while it is being cancelled. A ticket can be taken or withdrawn, but not both, and an inbox can be removed only while
//! it is empty. The job notes in the ticket when and how the command ended, which outlasts Slurm's memory of the job.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::answers::{self, Notes};
use crate::{Error, Launch};

pub(super) struct Ticket {
    /// Where it is once it is taken.
    taken: PathBuf,
    /// Where it was last offered.
    pub(super) open: Option<PathBuf>,
}

/// One word for the job's shell, on one line.
fn word(text: &[u8]) -> Vec<u8> {
    let spelled = |byte: &u8| match byte {
        b'\'' => br"'\''".to_vec(),
        b'\n' => b"'\"$ll_newline\"'".to_vec(),
        _ => vec![*byte],
    };
    [b"'".to_vec()].into_iter().chain(text.iter().map(spelled)).chain([b"' ".to_vec()]).flatten().collect()
}

/// The first line of a ticket, which the job reads as a script.
fn order(launch: &Launch, inbox: &Path) -> Vec<u8> {
    let limit = launch.time_limit.map(|seconds| seconds.max(0.001));
    let (sleeps, sleep) = limit.map_or((0, 0.0), |seconds| (seconds.ceil() as u64, seconds / seconds.ceil()));
    let inbox = inbox.file_name().unwrap_or_default().display();
    let mut line = format!(": {inbox} ; ll_sleeps={sleeps} ll_sleep={sleep:.6} ").into_bytes();
    let [out, err] = launch.output.each_ref().map(|path| path.as_os_str().as_bytes());
    for (name, value) in [("ll_command=", launch.command.as_bytes()), ("ll_out=", out), ("ll_err=", err)] {
        line.extend([name.as_bytes(), &word(value)].concat());
    }
    line.extend(b"; set -- ");
    line.extend(launch.variables().flat_map(|(name, value)| word(format!("{name}={value}").as_bytes())));
    line.push(b'\n');
    line
}

impl Ticket {
    pub(super) fn new(folder: &Path, name: &str) -> Self {
        Self { taken: folder.join(format!("{name}.taken")), open: None }
    }

    /// Puts it into an inbox. Returns false if that is gone.
    pub(super) fn offer(&mut self, launch: &Launch, inbox: &Path) -> Result<bool, Error> {
        let draft = self.taken.with_extension("draft");
        let open = inbox.join(self.taken.with_extension("open").file_name().unwrap_or_default());
        fs::write(&draft, order(launch, inbox)).map_err(|error| Error::unwritable(&draft, error))?;
        match fs::rename(&draft, &open) {
            Ok(()) => self.open = Some(open),
            Err(error) if error.kind() == ErrorKind::NotFound => drop(fs::remove_file(&draft)),
            Err(error) => return Err(Error::unwritable(&open, error)),
        }
        Ok(self.open.is_some())
    }

    /// Makes sure that no job takes it from now on. Returns false if one already has.
    pub(super) fn withdraw(&mut self) -> Result<bool, Error> {
        if let Some(open) = self.open.take() {
            match fs::remove_file(&open) {
                Ok(()) => return Ok(true),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(Error::unwritable(&open, error)),
            }
        }
        Ok(self.notes()?.is_none())
    }

    /// `None` if it has not been taken.
    pub(super) fn notes(&self) -> Result<Option<Notes>, Error> {
        // Opening the folder makes a client of NFS forget that the file was not there.
        let _ = self.taken.parent().map(File::open);
        match fs::read(&self.taken) {
            Ok(bytes) => Ok(Some(answers::notes(&String::from_utf8_lossy(&bytes)))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::unwritable(&self.taken, error)),
        }
    }

    pub(super) fn discard(&self) {
        // One that stays behind does no harm.
        let _ = fs::remove_file(&self.taken);
    }
}
