//! Takes plotly.js, with its licence notice, out of the `plotly` crate.
//!
//! The crate gives the script only together with 2 MB of MathJax, which reports do not use. As a build dependency it
//! is compiled without optimisation, and none of it is linked.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let tags = plotly::Plot::offline_js_sources();
    let mut scripts = tags.split("</script>").filter_map(|tag| Some(tag.split_once('>')?.1));
    let script =
        scripts.find(|script| script.starts_with("/**\n* plotly.js")).ok_or("plotly.js is not in the crate")?;
    let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or("cargo did not set OUT_DIR")?);
    println!("cargo::rerun-if-changed=build.rs");
    Ok(fs::write(folder.join("plotly.min.js"), script)?)
}
