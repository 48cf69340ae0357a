//! Writers. A file appears whole or not at all, and users' text stays text in a spreadsheet.

mod atomic;
mod cells;
mod ids;
mod losses;
#[cfg(feature = "parquet")]
mod parquet;
mod schedule;
mod tables;

pub use atomic::OutputFile;
pub(crate) use cells::plain_text;
pub use cells::{Rows, spreadsheet_text};
pub use losses::{cluster_losses, task_losses};
pub use schedule::schedule;
pub use tables::{Encoding, cluster, cluster_as, tasks, tasks_as};

/// What a build without the `parquet` feature says to Parquet.
#[cfg(not(feature = "parquet"))]
pub(crate) fn without_parquet() -> crate::Problem {
    let cure = "use CSV, or install loadloom again without `--no-default-features`";
    crate::Problem::new("this build of loadloom does not read or write Parquet", cure)
}

#[cfg(all(test, not(feature = "parquet")))]
#[test]
fn a_build_without_parquet_says_how_to_get_it() {
    let read = crate::read_any(&crate::Source::Bytes("t", b"PAR1\x15"), None).unwrap_err();
    for cure in [read.cure(), &Encoding::parquet().unwrap_err().cure] {
        assert!(cure.contains("--no-default-features"), "{cure}");
    }
}
