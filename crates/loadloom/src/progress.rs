//! Progress on standard error, shown only once a job has turned out to be long.

use std::io::{self, IsTerminal};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use loadloom_sim::Progress;

use crate::console;
use loadloom_report::escape_controls;

/// A job that is quicker than this shows nothing on a terminal.
const GRACE: Duration = Duration::from_millis(700);
const REDRAW: Duration = Duration::from_millis(100);

/// The time between lines when standard error is a file or a pipe.
const LOG_EVERY: Duration = Duration::from_secs(10);

/// Runs `job`, which reports how many more of `total` steps are done. With a total of 0 only the time is shown.
pub(crate) fn with_progress<T>(label: &str, total: usize, job: impl FnOnce(Progress<'_>) -> T) -> T {
    let done = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        let done = &done;
        scope.spawn(move || show(label, total, done, &ended));
        job(&|steps| {
            done.fetch_add(steps, Ordering::Relaxed);
            ControlFlow::Continue(())
        })
    })
}

fn show(label: &str, total: usize, done: &AtomicUsize, ended: &Receiver<()>) {
    let still_running_after = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    if !io::stderr().is_terminal() {
        while still_running_after(LOG_EVERY) {
            let percent = (100 * done.load(Ordering::Relaxed)).checked_div(total);
            console::note(format!(
                "still {label}{}",
                percent.map(|percent| format!(": {percent}%")).unwrap_or_default()
            ));
        }
    } else if still_running_after(GRACE) {
        let template = if total == 0 { "{spinner} {msg} {elapsed}" } else { "{msg} {bar:30} {percent}%, {eta} left" };
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(total as u64).with_style(style).with_message(escape_controls(label));
        while still_running_after(REDRAW) {
            bar.set_position(done.load(Ordering::Relaxed) as u64);
            bar.tick();
        }
        bar.finish_and_clear();
    }
}
