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

/// How much text a reader gets before the rest is counted.
const UNCOUNTED: u64 = 16 << 20;

pub(crate) fn check_totals(lines: u64, bytes: u64) -> Result<(), Problem> {
    let cause = match (lines > MAX_LINES, bytes > MAX_BYTES) {
        (true, _) => format!("the file is over the limit of {} million lines or tasks", MAX_LINES / 1_000_000),
        (_, true) => format!("the text is over the limit of {} GiB after unpacking", MAX_BYTES >> 30),
        _ => return Ok(()),
    };
    Err(Problem::new(cause, "check that it is the right file, or split it"))
}

/// Refuses to go on if the process could not get as much memory again as it holds, which is what it takes for its
/// lists to grow. A failed allocation would otherwise end it without a word about the file.
pub(crate) fn check_memory() -> Result<(), Problem> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let held = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")?.parse().ok());
    let (mut probe, kibibytes): (Vec<u8>, usize) = (Vec::new(), held.unwrap_or(0));
    if kibibytes < 128 << 10 || probe.try_reserve_exact(kibibytes.saturating_mul(1024)).is_ok() {
        // Without this the allocation may be optimised away.
        std::hint::black_box(&probe);
        return Ok(());
    }
    Err(no_memory(kibibytes >> 10))
}

pub(crate) fn no_memory(mebibytes: usize) -> Problem {
    let cause = format!("the file needs more memory than this process may have: well over {mebibytes} MiB");
    Problem::new(cause, "raise the limit on memory, or use a part of the file")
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
                Ok(length) => self.add(&block[..length]).and_then(|()| copy.write_all(&block[..length]))?,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }
}

/// Text that, once it turns out to be long, is counted to its end before any more of it is given out.
///
/// Counting is some fifty times as fast as reading tasks and holds nothing, so text past a limit is refused early.
pub(super) struct Surveyed<'a> {
    input: Box<dyn Read + 'a>,
    /// What was given out, until the rest has been counted.
    given: Option<Tally>,
    /// Counts the text from its beginning, if it can be read twice.
    count_again: Option<&'a dyn Fn() -> io::Result<u64>>,
    /// Gets the bytes in all.
    total: &'a Cell<u64>,
}

impl<'a> Surveyed<'a> {
    pub(super) fn new(
        input: &'a mut dyn Read,
        count_again: Option<&'a dyn Fn() -> io::Result<u64>>,
        total: &'a Cell<u64>,
    ) -> Self {
        Self { input: Box::new(input), given: Some(Tally::default()), count_again, total }
    }

    /// A pipe can be read only once, so what is counted is kept in a temporary file, packed.
    fn count_and_keep(&mut self, mut tally: Tally) -> io::Result<u64> {
        let file = tempfile::tempfile().map_err(|error| {
            let cause = format!("long input from a pipe needs a temporary file, and none can be made: {error}");
            io::Error::other(Problem::new(cause, "set TMPDIR to a writable folder, or name the file"))
        })?;
        let mut packer = zstd::Encoder::new(file, -1)?;
        let total = tally.drain(&mut self.input, &mut packer)?;
        let mut file = packer.finish()?;
        file.rewind()?;
        self.input = Box::new(zstd::Decoder::new(file)?);
        Ok(total)
    }
}

impl Read for Surveyed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(tally) = self.given.take_if(|tally| tally.bytes > UNCOUNTED) {
            let total = match self.count_again {
                Some(count) => count()?,
                None => self.count_and_keep(tally)?,
            };
            self.total.set(total);
        }
        let length = self.input.read(buffer)?;
        self.given.as_mut().map_or(Ok(()), |tally| tally.add(&buffer[..length])).map(|()| length)
    }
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
