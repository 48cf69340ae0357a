//! What only a real run needs to know of a task.

/// The files of a task's command, and whether its cores were stated. Files are patterns in the syntax of the shell, in
/// which `[*]` is a star.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunDetails {
    /// What it reads.
    pub inputs: Vec<String>,
    /// What it writes.
    pub outputs: Vec<String>,
    /// The files for which a sweep made it. It may read them, change them or remove them.
    pub swept: Vec<String>,
    /// Whether its cores are stated, and not the default.
    pub states_cores: bool,
}

impl RunDetails {
    pub(super) const NONE: &'static Self =
        &Self { inputs: Vec::new(), outputs: Vec::new(), swept: Vec::new(), states_cores: false };
}
