//! What runs mean: metrics, the lower bound, verification, and comparisons of policies.

mod bound;
pub mod breakdown;
mod calibrate;
mod compare;
pub mod energy;
pub mod explain;
mod fidelity;
mod lacks;
mod logged;
mod measure;
mod metric;
mod metrics;
pub mod options;
pub mod papers;
pub mod problem;
mod scenario;
pub mod series;
pub mod size;
pub mod stats;
pub mod sweep;
mod usage;
mod verify;
pub mod workload_summary;

pub use bound::{Limit, lower_bound};
pub use calibrate::{Calibration, UserCap};
pub use compare::{Comparison, Failure, Ranked, aimed, applicable, compare};
pub use fidelity::{Fidelity, Waits};
pub use lacks::Lacks;
pub use logged::{Baseline, Gain, Log, Offer, with_baseline};
pub use measure::bounded_slowdown;
pub use metric::{METRICS, Metric, Unit};
pub use metrics::{Metrics, Projection, SCHEMA, TaskCounts};
pub use scenario::{Run, Scenario};
pub use verify::verify;
