//! Tables as people save them: their own column names, units in the header, dates, and workbooks.

use std::fmt::Write;

use loadloom::{Cluster, Workload};

use crate::reading::{gzip, zip};
use crate::support::{Sandbox, finish};

/// The task table that `content` is read as.
#[track_caller]
fn table(content: impl AsRef<[u8]>, columns: &str) -> String {
    let sandbox = Sandbox::new().with("t", content);
    let mut command = sandbox.command("convert t");
    command.args((!columns.is_empty()).then_some(["--columns", columns]).into_iter().flatten());
    finish(&mut command, b"").ok().stdout
}

fn warnings(content: &str) -> String {
    Workload::parse(content).unwrap().warnings().join("\n")
}

/// A workbook whose sheets each have a name and the XML of their rows. Style 1 is a date, 2 `[h]:mm:ss`, and 3 `h:mm`.
pub(crate) fn workbook(sheets: &[(&str, String)], strings: &str) -> Vec<u8> {
    const RELATION: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let (mut list, mut links, mut parts) = (String::new(), String::new(), Vec::new());
    for ((name, rows), n) in sheets.iter().zip(1..) {
        write!(list, r#"<sheet name="{name}" sheetId="{n}" r:id="r{n}"/>"#).unwrap();
        write!(links, r#"<Relationship Id="r{n}" Type="{RELATION}/worksheet" Target="worksheets/sheet{n}.xml"/>"#)
            .unwrap();
        parts.push((
            format!("xl/worksheets/sheet{n}.xml"),
            format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        ));
    }
    let root = format!(r#"<Relationship Id="r" Type="{RELATION}/officeDocument" Target="xl/workbook.xml"/>"#);
    let styles = [0, 22, 46, 20].map(|format| format!(r#"<xf numFmtId="{format}"/>"#)).concat();
    parts.extend(
        [
            ("_rels/.rels", format!("<Relationships>{root}</Relationships>")),
            ("xl/workbook.xml", format!(r#"<workbook xmlns:r="{RELATION}"><sheets>{list}</sheets></workbook>"#)),
            ("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>")),
            ("xl/styles.xml", format!("<styleSheet><cellXfs>{styles}</cellXfs></styleSheet>")),
            ("xl/sharedStrings.xml", strings.to_owned()),
        ]
        .map(|(name, xml)| (name.to_owned(), xml)),
    );
    zip(&parts.iter().map(|(name, xml)| (&name[..], xml.as_bytes())).collect::<Vec<_>>())
}

/// The XML of rows, from cells between bars. A cell that begins with `<` is the rest of its own element.
pub(crate) fn rows(text: &str) -> String {
    let mut xml = String::new();
    for (line, row) in text.lines().zip(1..) {
        write!(xml, r#"<row r="{row}">"#).unwrap();
        for (cell, column) in line.split('|').zip('A'..).filter(|(cell, _)| !cell.is_empty()) {
            let rest = match cell.strip_prefix('<') {
                Some(rest) => rest.to_owned(),
                None if cell.parse::<f64>().is_ok() => format!("><v>{cell}</v>"),
                None => format!(r#"t="inlineStr"><is><t>{cell}</t></is>"#),
            };
            write!(xml, r#"<c r="{column}{row}" {rest}</c>"#).unwrap();
        }
        xml += "</row>";
    }
    xml
}

pub(crate) const NO_STRINGS: &str = "<sst></sst>";

#[test]
fn a_users_names_stand_for_ours() {
    let expected = "id,work,memory\na,90,2048\n";
    for (content, columns) in [
        ("Job Name;Duration;RAM\na;90;2048", "id=job name, work=DURATION,memory=RAM"),
        ("Export\n\nName,Time (min),RAM [GiB]\na,1.5,2", "id=Name,work=Time,memory=RAM [GiB]"),
        ("Name,Time,RAM\na,1.5,2", "id=Name,work=Time (min),memory=RAM (GiB)"),
        ("id,duration_ms,memory_gib\na,90000,2", "work=duration_ms,memory=memory_gib"),
        ("id,runtime,\"Time, real\",memory\na,1,90,2048", "work=\"Time, real\""),
        ("id,memory,work\na,90,2048", "work=memory,memory=work"),
        ("a\tx\t90\t2048", "id,,work,memory"),
        ("a;1,5;2", "id,work (min),memory (GiB)"),
    ] {
        assert_eq!(table(content, columns), expected, "{content}");
    }
}

#[test]
fn names_that_do_not_fit_are_refused_with_the_cause() {
    let sandbox = Sandbox::new().with("t", "Name;Duration\na;1").with("u", "Name;Took\na;1").with("etc", "1 1\n5");
    for (arguments, words) in [
        ("inspect u", ["u:1:", "--columns 'work=Took'"]),
        ("inspect t --columns work=Duraton", ["no column `Duraton`", "did you mean `Duration`?"]),
        ("inspect t --columns work=Elapsed", ["no column `Elapsed`", "choose from Name, Duration"]),
        ("inspect t --columns Duration=work", ["our name comes first", "write `work=duration`"]),
        ("inspect t --columns wrok=Duration", ["`wrok`", "did you mean `work`?"]),
        ("inspect t --columns work=Duration,id", ["`id`", "not a pair"]),
        ("inspect t --columns work=Duration,work=Name", ["work=Name", "a second time"]),
        ("inspect etc --columns work=Duration", ["read as `etc`", "--format"]),
    ] {
        sandbox.run(arguments).refused(&words);
    }
}

#[test]
fn every_command_and_study_files_take_the_names() {
    let study = "policies = 'fcfs'\n[[workload]]\nfile = 't'\ncolumns = 'work=Took'\n[[cluster]]\nfile = 'c'\ncolumns = 'cores=CPUs'";
    let sandbox = Sandbox::new()
        .with("t", "Took,Line\n7,true\n7,true\n7,true")
        .with("c", "Name,CPUs\nn,2")
        .with("study.toml", study);
    let names = "--columns work=Took,command=Line --cluster c --cluster-columns cores=CPUs";
    assert_eq!(sandbox.run(&format!("simulate t {names} --json")).json()["makespan"], 14.0);
    assert_eq!(sandbox.run(&format!("compare t {names} -p fcfs --json")).json()["results"][0]["makespan"], 14.0);
    assert_eq!(sandbox.run(&format!("run t {names} --dry-run --json")).json()["tasks"]["finished"], 3);
    assert_eq!(sandbox.run("inspect c --columns cores=CPUs --json").json()["cores"], 2.0);
    assert!(sandbox.run("sweep study.toml").ok().stdout.contains("14"));
    let copies = sandbox.run("generate tasks --workflow t --columns work=Took --jobs 2").ok().stdout;
    assert_eq!(copies.matches(",7\n").count(), 6);
}

#[test]
fn a_unit_in_the_header_is_that_of_bare_numbers() {
    let content = "ID,Work (h),Estimate (h:mm),TimeLimit (mm:ss),Memory [GiB],Cores (vCPU)\na,1.5,1:30,1:30,2,4\nb,90s,,,512MiB,1";
    assert_eq!(table(content, ""), "id,work,estimate,cores,memory,time_limit\na,5400,5400,4,2048,90\nb,90,,1,512,\n");
    Sandbox::new().with("t", "work,memory (apples)\n1,2").run("inspect t").refused(&["no unit of `memory`"]);
    let machines = "cores;peak_watts;Price per hour (€)\n2;250 W;0,5 €";
    assert_eq!(table(machines, ""), "name,cores,peak_watts,price_per_hour\nm1,2,250,0.5\n");
}

#[test]
fn one_date_shows_the_order_of_day_and_month_for_its_column() {
    // The 2nd and the 13th of January 1970.
    let expected = "id,submit,work\n1,86400,1\n2,1036800,1\n";
    for content in [
        "submit,work\n02/01/1970,1\n13/01/1970,1",
        "submit,work\n1/2/70 12:00 AM,1\n1/13/70 12:00 AM,1",
        "submit;work\n02.01.1970 00:00;1\n13.01.1970 00:00;1",
        "submit,work\n\"Jan 2, 1970\",1\n13-Jan-70,1",
    ] {
        assert_eq!(table(content, ""), expected, "{content}");
    }
    assert_eq!(table("submit (dd/mm/yyyy),work\n02/01/1970,1", ""), "id,submit,work\n1,86400,1\n");
    assert_eq!(table("When,work\n01/02/1970,1", "submit=When (mm/dd/yyyy)"), "id,submit,work\n1,86400,1\n");
}

#[test]
fn what_is_ambiguous_or_out_of_place_is_named() {
    for (content, words) in [
        ("submit,work\n01/02/2024,1\n02/02/2024,1", ["t:2:", "day or the month"]),
        ("submit,work\n13/02/2024,1\n02/13/2024,1", ["t:3:", "with the day first"]),
        ("work\n\"1,234\"", ["t:2:", "thousands"]),
        ("id,work\n,min\na,1", ["t:2:", "if it holds units"]),
        ("work\n1\n#DIV/0!", ["t:3:", "`#DIV/0!`"]),
        ("[[machine]]\ncores\u{a0}= 1", ["t:2:", "no-break space"]),
        ("[[machine]]\nname = “a”", ["t:2:", "curly quotes"]),
        ("```toml\n[[machine]]\ncores = 1\n```", ["t:1:", "backticks"]),
    ] {
        Sandbox::new().with("t", content).run("inspect t").refused(&words);
    }
    for (mark, work) in [("point", "5.4"), ("comma", "5400")] {
        assert_eq!(table("id;work\na;5.400", &format!("decimal={mark}")), format!("id,work\na,{work}\n"));
    }
    for (content, words) in [
        ("id;work\na;5.400", "decimal="),
        ("id;work\na;5,400", "decimal="),
        ("submit,work\n45296.5,1", "numbers for dates"),
        ("submit,work\n20240301,1\n20240401,1", "dates without separators"),
        ("submit,work\n20240301080000,1", "dates without separators"),
        ("submit,work\n1706709900000,1", "milliseconds"),
        ("submit,work\n1706709900,1\n,1", "decades"),
    ] {
        Sandbox::new().with("t", content).run("inspect t").refused(&[words]);
    }
    assert_eq!(warnings("id;work\na;5,400\nb;0,5"), "");
    assert_eq!(table("```csv\nwork,priority\n1,−2\n```", ""), "id,work,priority\n1,1,-2\n");
}

#[test]
fn a_workbook_gives_its_values_dates_and_durations() {
    let strings = r#"<sst uniqueCount="1"><si><r><t xml:space="preserve">a, </t></r><r><t>"b"</t></r></si></sst>"#;
    // Day 25,570 is the 2nd of January 1970.
    let sheet = rows(
        "Jobs\n\n|ID|Submit|Work|Estimate|Cores\n\
         |<t=\"s\"><v>0</v>|<s=\"1\"><v>25570.5</v>|<s=\"2\"><v>1.25</v>|<s=\"3\"><v>0.0625</v>|<><f>1+1</f><v>2</v>\n\n\
         |7|1970-01-03|1h||<t=\"str\"><f>T(1)</f><v></v>\n\
         |8|1970-01-03|0.1",
    );
    let book = workbook(&[("Jobs", sheet)], strings);
    let expected =
        "id,submit,work,estimate,cores\n\"a, \"\"b\"\"\",129600,108000,5400,2\n7,172800,3600,,1\n8,172800,0.1,,1\n";
    assert_eq!(table(&book, ""), expected);
    assert_eq!(table(gzip(&book), ""), expected);
    assert_eq!(Workload::parse(book).unwrap().warnings(), ["<workload>:1: `Jobs` is above the header, and is ignored"]);
}

#[test]
fn one_workbook_can_hold_the_tasks_and_the_machines() {
    let sheets = [("Notes", "Read me"), ("Nodes", "cores|memory\n2|64"), ("May", "work\n5\n5\n5"), ("June", "work\n1")];
    let book = workbook(&sheets.map(|(name, text)| (name, rows(text))), NO_STRINGS);
    assert_eq!(Cluster::parse(&book).unwrap().machine_count(), 1);
    let output = Sandbox::new().with("b.xlsx", book).run("simulate b.xlsx --cluster b.xlsx --json");
    assert!(output.stderr.contains("b.xlsx[May]: only this sheet is read, though `June`"), "{output:?}");
    assert_eq!(output.json()["makespan"], 10.0);
}

#[test]
fn cells_merged_over_rows_count_for_each() {
    let merges = ["A1:C1", "A3:A4", "C3:C5"].map(|range| format!(r#"<mergeCell ref="{range}"/>"#)).concat();
    let sheet = rows("Title\nuser|work|cores\nx|1|4\n|2\n|3\n|4") + "</sheetData>";
    let book = workbook(&[("S", format!("{sheet}<mergeCells>{merges}</mergeCells><sheetData>"))], NO_STRINGS);
    let table = Sandbox::new().with("b", book).run("convert b").ok().stdout;
    assert_eq!(table, "id,user,work,cores\n1,x,1,4\n2,x,2,4\n3,,3,4\n4,,4,1\n");
}

#[test]
fn a_mapped_name_may_be_its_unit_unless_it_is_one_letter() {
    let table =
        Sandbox::new().with("t", "Hours,GiB,D\n2,1,3").run("convert t --columns work=Hours,memory=GiB,deadline=D");
    assert_eq!(table.ok().stdout, "id,work,memory,deadline\n1,7200,1024,3\n");
}

#[test]
fn faults_in_a_workbook_have_their_row() {
    let book = |text| workbook(&[("S", rows(text))], NO_STRINGS);
    for (content, words) in [
        (book("work\n\n1\n-2"), ["b:4:", "negative"]),
        (book("work|cores\n1|<><f>1+1</f><v/>"), ["b:2:", "open and save the workbook"]),
        (book("work|cores\n1|<t=\"e\"><v>#REF!</v>"), ["b:2:", "#REF!"]),
        (book(""), ["b:", "no visible sheet"]),
        (workbook(&[("S", rows("work\n1") + &rows("2"))], NO_STRINGS), ["b:", "out of order"]),
        (workbook(&[("S", rows("work\n1"))], r#"<sst uniqueCount="99999999999999"></sst>"#), ["b:", "limit"]),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1".to_vec(), ["b:", "save it as .xlsx"]),
        (zip(&[("mimetype", b""), ("content.xml", b"")]), ["b:", "save it as .xlsx"]),
    ] {
        Sandbox::new().with("b", content).run("inspect b").refused(&words);
    }
}

#[test]
fn a_range_that_ends_before_it_begins_is_no_crash() {
    let book = workbook(&[("S", rows("work\n<><f t=\"shared\" si=\"0\" ref=\"B3:A1\">1</f><v>1</v>"))], NO_STRINGS);
    // Only a build with overflow checks notices it.
    let output = Sandbox::new().with("b", book).run("convert b");
    let is_refused = output.stderr.contains("damaged") && !output.stderr.contains("panicked");
    assert!(is_refused || output.stdout == "id,work\n1,1\n", "{output:?}");
}

#[test]
fn the_warnings_about_an_events_file_are_printed_once() {
    let sandbox = Sandbox::new().with("t", "work\n1").with("e", "time,machine,event,why\n5,node-1,fail,fan");
    for command in ["simulate", "compare", "explain"] {
        let stderr = sandbox.run(&format!("{command} t --events e")).ok().stderr;
        assert_eq!(stderr.matches("warning: e:1: unknown column `why` is ignored").count(), 1, "{command}: {stderr}");
    }
}
