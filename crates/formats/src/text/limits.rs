//! The limits on the size of input, and how they are checked before a reader has filled the memory.

use std::cell::Cell;
use std::io::{self, Read, Seek, Write};

use loadloom_core::MAX_TASKS;

use crate::Problem;

/// The longest line or quoted cell: room for a task with five million parents.
pub(crate) const MAX_LINE: usize = 64 << 20;

/// The most cells in a row.
pub(crate) const MAX_CELLS: usize = 200_000;

/// The most lines and bytes of text, after unpacking. As no format has two tasks on a line, counting lines finds too
/// many tasks.
pub(crate) const MAX_LINES: u64 = MAX_TASKS as u64;
pub(crate) const MAX_BYTES: u64 = 8 << 30;

/// The most run times for single machine types in a workload, empty cells included.
pub(crate) const MAX_RUN_TIMES: usize = 50_000_000;

/// The most steps of use in a workload.
pub(crate) const MAX_USE_STEPS: usize = 100_000_000;

pub(crate) fn too_many_steps() -> Problem {
    let cause = format!("the use is over the limit of {} million steps", MAX_USE_STEPS / 1_000_000);
    Problem::new(cause, "take fewer tasks, or longer steps")
}

/// The lines and the bytes that a reader gets before the rest is counted. Nearly every file is smaller.
const UNCOUNTED: (u64, u64) = (4_000_000, 64 << 20);

pub(crate) fn check_totals(lines: u64, bytes: u64) -> Result<(), Problem> {
    let cause = match (lines > MAX_LINES, bytes > MAX_BYTES) {
        (true, _) => format!("the file is over the limit of {} million lines or tasks", MAX_LINES / 1_000_000),
        (_, true) => format!("the text is over the limit of {} GiB after unpacking", MAX_BYTES >> 30),
        _ => return Ok(()),
    };
    Err(Problem::new(cause, "check that it is the right file, or split it"))
}

/// Counts lines and bytes.
#[derive(Default)]
pub(super) struct Tally {
    lines: u64,
    bytes: u64,
    in_line: bool,
}

impl Tally {
    fn add(&mut self, text: &[u8]) -> io::Result<()> {
        let count = |ending| memchr::memchr_iter(ending, text).count() as u64;
        self.lines += Some(count(b'\n')).filter(|&lines| lines > 0).unwrap_or_else(|| count(b'\r'));
        self.bytes += text.len() as u64;
        self.in_line = text.last().map_or(self.in_line, |last| !matches!(last, b'\n' | b'\r'));
        check_totals(self.lines + u64::from(self.in_line), self.bytes).map_err(io::Error::other)
    }

    /// Counts the rest of `input`, and hands it to `copy`. Returns the bytes in all.
    pub(super) fn drain(&mut self, input: &mut dyn Read, copy: &mut dyn Write) -> io::Result<u64> {
        let mut block = vec![0; 128 << 10];
        loop {
            match input.read(&mut block) {
                Ok(0) => return Ok(self.bytes),
                Ok(length) => {
                    self.add(&block[..length]).and_then(|()| copy.write_all(&block[..length]).map_err(no_room))?
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }
}

/// Text that can be read only once, and that is counted to its end as soon as it turns out to be long.
///
/// Counting is some fifty times as fast as reading tasks, so text past a limit is refused before it has filled the
/// memory. What has been counted waits, tightly packed, in memory and then in a temporary file.
pub(super) struct CountedAhead<'a> {
    input: Box<dyn Read + 'a>,
    /// What was given out, until the rest has been counted.
    given: Option<Tally>,
    /// Gets the bytes in all.
    total: &'a Cell<u64>,
}

impl<'a> CountedAhead<'a> {
    pub(super) fn new(input: impl Read + 'a, total: &'a Cell<u64>) -> Self {
        Self { input: Box::new(input), given: Some(Tally::default()), total }
    }
}

impl Read for CountedAhead<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(mut tally) = self.given.take_if(|tally| tally.lines > UNCOUNTED.0 || tally.bytes > UNCOUNTED.1) {
            let mut spool = zstd::Encoder::new(tempfile::spooled_tempfile(UNCOUNTED.1 as usize), -1)?;
            self.total.set(tally.drain(&mut self.input, &mut spool)?);
            let mut spool = spool.finish().map_err(no_room)?;
            spool.rewind()?;
            self.input = Box::new(zstd::Decoder::new(spool)?);
        }
        let length = self.input.read(buffer)?;
        self.given.as_mut().map_or(Ok(()), |tally| tally.add(&buffer[..length])).map(|()| length)
    }
}

fn no_room(error: io::Error) -> io::Error {
    let cause =
        format!("long input from a pipe or an archive needs a temporary file, which cannot be written: {error}");
    io::Error::other(Problem::new(cause, "set TMPDIR to a writable folder, or name the plain file"))
}

/// Bytes up to a limit, past which reading fails with `problem`.
pub(super) struct Bounded<R> {
    pub(super) input: R,
    pub(super) left: u64,
    pub(super) problem: fn() -> Problem,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.left = self.left.checked_sub(length as u64).ok_or_else(|| io::Error::other((self.problem)()))?;
        Ok(length)
    }
}
