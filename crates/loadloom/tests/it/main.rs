//! Tests of the product as users meet it: the command and the library. They are one binary, to link once.

mod architecture;
mod bad_input;
#[cfg(unix)]
mod browser;
mod claims;
mod commands;
mod constraints;
mod contention;
mod energy;
mod exactness;
mod explain;
mod failures;
mod generate;
mod guides;
mod hierarchy;
mod hosts;
mod kubernetes_files;
mod learning;
mod live;
mod logs;
mod metrics;
mod own_policy;
mod policies;
mod properties;
mod reading;
mod reference;
mod reports;
mod search;
mod size;
mod support;
mod sweep;
mod transfers;
mod workflow_files;
mod workflow_policies;
