//! Input past a limit is refused, and within 2 GB of memory. `bench/readers.py` measures how soon.

use std::io::Write;
use std::process::Command;

use crate::reading::{gzip, zip};
use crate::spreadsheets::{NO_STRINGS, rows, workbook};
use crate::support::{Output, Sandbox, finish};

const MIB: usize = 1 << 20;

/// Runs a line of shell, in which `$0` is the command, with 2 GB of address space.
fn capped(sandbox: &Sandbox, line: &str) -> Output {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit -v 1953125 && {line}"), env!("CARGO_BIN_EXE_loadloom")]);
    finish(shell.current_dir(sandbox.path("")), b"")
}

/// `head`, and then `piece` over and over for about so many MiB, packed with zstd.
fn bomb(head: &str, piece: &str, mebibytes: usize) -> Vec<u8> {
    let pack = |text: &str| zstd::encode_all(text.as_bytes(), 1).unwrap();
    [pack(head), pack(&piece.repeat(MIB / piece.len())).repeat(mebibytes)].concat()
}

#[track_caller]
fn assert_refused(content: impl AsRef<[u8]>, words: &str) {
    capped(&Sandbox::new().with("t", content), "$0 inspect t").refused(&["t:", words, "help:"]);
}

#[test]
fn too_many_tasks_are_refused_from_a_file_and_from_a_pipe() {
    let sandbox = Sandbox::new().with("t", bomb("work\n", "1\n", 191));
    capped(&sandbox, "$0 inspect t").refused(&["t: ", "100 million"]);
    capped(&sandbox, "$0 inspect - < t").refused(&["<stdin>: ", "100 million"]);
    capped(&sandbox, "(echo work; yes 1) | $0 inspect -").refused(&["100 million"]);
    capped(&sandbox, "(echo work; yes 1) | head -c 200100000 > plain; $0 inspect plain")
        .refused(&["plain: ", "100 million"]);
}

#[test]
fn long_text_from_a_pipe_is_counted_and_still_read_in_full() {
    let row = format!("2,{}\n", "x".repeat(1021));
    let sandbox = Sandbox::new().with("t", bomb("work,kind\n", &row, 70));
    for line in ["$0 inspect - --json < t", "$0 inspect t --json"] {
        assert_eq!(capped(&sandbox, line).json()["total_work"], 2.0 * 70.0 * 1024.0);
    }
}

#[test]
fn a_packed_bomb_is_refused() {
    assert_refused(bomb("work,command\n", &format!("1,{}\n", "x".repeat(1021)), 8200), "8 GiB");
    let nothing = gzip(b"").repeat(MIB / 20);
    let inner = zstd::encode_all(&zstd::encode_all(&b""[..], 1).unwrap().repeat(MIB / 9)[..], 1).unwrap().repeat(300);
    assert_refused(inner, "256 MiB");
    assert_refused(gzip(&nothing), "empty");
}

#[test]
fn long_and_wide_rows_are_refused() {
    assert_refused(bomb("work\n", "1", 70), "64 MiB");
    assert_refused(bomb("work\n\"", "a\n", 70), "never closes");
    assert_refused(bomb("work", ",", 60), "200000 cells");
    assert_refused(bomb("work\n1", ",", 60), "200000 cells");
    let types: String = (0..100_000).map(|kind| format!(",work.{kind}")).collect();
    assert_refused(format!("work{types}\n{}", "1\n".repeat(501)), "50000000 cells");
    assert_refused("100000000 100000\n1", "50000000 run times");
}

#[test]
fn a_huge_count_is_refused() {
    assert_refused("cores,count\n1,5000001", "5000000");
    assert_refused("[[machine]]\ncores = 1\ncount = 1_000_000_000_000", "5000000");
    assert_refused("name,cores,count\na,1,2\nb,1,4999999", "5000000");
    assert_refused(format!("name,cores,count\n{},1,5000000", "n".repeat(1000)), "256 MiB");
    assert_refused("work,nodes\n1,5000001", "5000000");
    for arguments in ["tasks --count 100000001", "tasks --count 100000 --jobs 100000", "cluster --count 1e9"] {
        capped(&Sandbox::new(), &format!("$0 generate {arguments}")).refused(&["000000"]);
    }
}

#[test]
fn files_that_are_held_whole_are_refused_past_their_size() {
    assert_refused(bomb("{\"workflow\": ", " ", 2049), "2048 MiB");
    assert_refused(bomb("<adag>", "<a/>", 2049), "2048 MiB");
    assert_refused(bomb("{\"apiVersion\": ", " ", 3073), "3072 MiB");
    assert_refused(bomb("{\"sinfo\": [", " ", 3073), "3072 MiB");
    assert_refused(bomb("[[machine]]\n", "# comment\n", 9), "8 MiB");
    assert_refused(bomb("[[machine]]\ncores = [", "1,", 8 - 1), "not valid TOML");
}

#[test]
fn a_record_of_a_log_is_refused_past_its_size() {
    assert_refused(bomb("\"JOB_FINISH\" \"", "a long line of a command\n", 70), "does not end");
    assert_refused([bomb("[{\"jobid\": 1, \"attempts\": [", "0,", 33), bomb("0]}]", " ", 0)].concat(), "32 MiB");
    assert_refused("NODELIST CPUS\na[1-3000000] 1\nb[1-3000000] 1", "5000000");
}

#[test]
fn a_workbook_that_unpacks_to_too_much_is_refused() {
    let mut archive =
        zip::ZipWriter::new_append(std::io::Cursor::new(workbook(&[("S", rows("work\n1"))], NO_STRINGS))).unwrap();
    archive.start_file("xl/padding.xml", zip::write::SimpleFileOptions::default().compression_level(Some(1))).unwrap();
    (0..513).for_each(|_| archive.write_all(&vec![b' '; MIB]).unwrap());
    assert_refused(archive.finish().unwrap().into_inner(), "512 MiB");
    let strings = format!("<sst><si><t>{}</t></si></sst>", "x".repeat(MIB));
    let cells = "1|<t=\"s\"><v>0</v>\n".repeat(3000);
    assert_refused(workbook(&[("S", rows(&format!("work|note\n{cells}")))], &strings), "512 MiB");
}

#[test]
fn deep_nesting_is_refused() {
    assert_refused(format!("<adag>{}", "<a>".repeat(MIB)), "64 deep");
    assert_refused(format!("{{\"schemaVersion\": {}", "[".repeat(MIB)), "recursion limit");
    assert_refused(format!("[[machine]]\ncores = {}", "{a=".repeat(MIB)), "not valid TOML");
    assert_refused((0..4).fold(b"work\n1".to_vec(), |inner, _| zip(&[("a", &inner)])), "more than 3 deep");
}

#[test]
fn entities_are_not_expanded() {
    let laughs: String =
        (1..10).map(|n| format!("<!ENTITY e{n} \"{}\">", format!("&e{};", n - 1).repeat(10))).collect();
    let declared = format!("<!DOCTYPE adag [<!ENTITY e0 \"1\">{laughs}<!ENTITY other SYSTEM \"other\">]>");
    for job in [
        r#"<job id="&e9;" runtime="1"/>"#,
        r#"<job id="a"><profile key="runtime">1&e0;</profile></job>"#,
        r#"<job id="a"><profile key="runtime">&other;</profile></job>"#,
    ] {
        let sandbox = Sandbox::new().with("other", "5").with("t", format!("{declared}<adag>{job}</adag>"));
        capped(&sandbox, "$0 inspect t").refused(&["t:1:", "entities"]);
    }
    let strings = format!("{declared}<sst><si><t>&e9;</t></si></sst>");
    assert_refused(workbook(&[("S", rows("work\n<t=\"s\"><v>0</v>"))], &strings), "e9");
}

#[test]
fn too_many_vms_are_refused_although_they_wait_for_their_hosts() {
    assert_refused(bomb("role,cores\n", "vm,1\n", 30), "more memory");
}
