//! Tests of the product as users meet it: the command and the library. They are one binary, to link once.

mod bad_input;
mod claims;
mod commands;
mod exactness;
mod generate;
mod logs;
mod metrics;
mod own_policy;
mod policies;
mod properties;
mod reading;
mod reference;
mod size;
mod support;
mod sweep;
