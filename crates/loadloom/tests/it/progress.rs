//! A long command on a terminal shows its progress, and Ctrl-C ends it.

use std::fmt::Write;
use std::process::Command;

use crate::support::{Sandbox, finish, skip};

/// Runs a command on a terminal, types Ctrl-C once it shows a word with a percentage or a time, and prints how it ended.
const AT_A_TERMINAL: &str = r#"
import os, pty, re, sys
pid, terminal = pty.fork()
if pid == 0:
    os.execv(sys.argv[2], sys.argv[2:])
shown = b""
while not re.search(sys.argv[1].encode() + rb" .*\d+[%s]", shown):
    shown += os.read(terminal, 4096)
os.write(terminal, b"\x03")
print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
"#;

#[test]
fn long_commands_show_their_progress_and_end_at_ctrl_c_with_no_file_left() {
    if Command::new("python3").arg("--version").output().is_err() {
        return skip("python3");
    }
    let mut tasks = "submit,work,estimate,cores,user,logged_wait\n".to_owned();
    for i in 0..100_000u64 {
        let work = 100 + i * 7919 % 2000;
        writeln!(tasks, "{},{work},{},{},u{},{}", 15 * i, 3 * work, 1 + i * 31 % 32, i % 50, i % 900).unwrap();
    }
    let folder = Sandbox::new().with("tasks.csv", tasks).with("nodes.csv", "name,count,cores\nn,32,32\n");
    for (word, arguments) in [
        ("simulating", "simulate --policy conservative --schedule out.csv"),
        ("comparing", "compare --policy conservative --policy easy --report out.html"),
        ("sizing", "size --policy conservative --goal makespan<18d"),
        ("(calibrating|tuning)", "tune"),
    ] {
        let mut python = Command::new("python3");
        python.args(["-c", AT_A_TERMINAL, word, env!("CARGO_BIN_EXE_loadloom")]).args(arguments.split(' '));
        python.args(["tasks.csv", "--cluster", "nodes.csv"]).env("TERM", "xterm").current_dir(folder.path(""));
        assert_eq!(finish(&mut python, b"").ok().stdout, "-2\n", "{arguments}");
        assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 2, "{arguments}");
    }
}
