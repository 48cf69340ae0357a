//! Exported tables, set by pdflatex.

use std::process::Command;

use crate::answers::log;
use crate::reports::HOSTILE;
use crate::support::{Sandbox, skip};

#[test]
fn every_table_fits_a_plain_article() {
    let odd = ["W".repeat(300), "待ち行列".repeat(20), "Øresund-Łódź--ça!`×«ð»😀".to_owned(), "a/long_path/".repeat(9)];
    let ids = Vec::from_iter(HOSTILE.map(str::to_owned).into_iter().chain(odd));
    let waiting = String::from_iter(ids.iter().enumerate().map(|(nth, id)| format!("{id},{},,{id}\n", 100 - nth)));
    let chain = String::from_iter((1..90).map(|nth| format!("step{nth},1,step{},u\n", nth - 1)));
    let tasks = format!("id,work,after,user\n{waiting}step0,1,,u\n{chain}");
    let study = "seeds = 3\npolicies = ['fcfs', 'sjf', 'multifactor:age=10000,size=1000000,relative_to_time=true']\n\
                 metrics = ['makespan', 'mean_wait', 'p95_wait', 'mean_bounded_slowdown', 'utilisation', 'p99_response']\n\
                 [[workload]]\ncount = [10, 20, 30, 40]\nwork = ['uniform:10,100', 'exponential:100']\ncores = [1, 2]\n";
    let sandbox = Sandbox::new()
        .with("offer.csv", "name,count,cores,price_per_hour\nsmall,4,1,1\n")
        .with("log.swf", log())
        .with("tasks.csv", tasks)
        .with("machines.csv", "name,cores,idle_watts,peak_watts,price_per_hour\nm,1,50,100,1\n")
        .with("study.toml", study);
    let commands = [
        "compare log.swf --calibrate",
        "compare tasks.csv -c machines.csv",
        "simulate tasks.csv -c machines.csv -p fcfs",
        "size tasks.csv -c offer.csv -g makespan<1h",
        "sweep study.toml",
        "reproduce hybrid",
    ];
    let mut inputs = Vec::new();
    for (nth, command) in commands.iter().enumerate() {
        sandbox.run(&format!("{command} --export out{nth}")).ok();
        let files = std::fs::read_dir(sandbox.path(&format!("out{nth}"))).unwrap().map(|file| file.unwrap().path());
        let tables = files.filter(|file| file.extension().unwrap() == "tex");
        inputs.extend(tables.map(|file| format!("\\input{{{}}}\n", file.display())));
    }
    assert!(inputs.len() > 20, "{inputs:?}");

    // The log of pdflatex, if it is installed.
    let set = |body: &str| {
        let document = format!("\\documentclass{{article}}\n\\begin{{document}}\n{body}\\end{{document}}\n");
        std::fs::write(sandbox.path("paper.tex"), document).unwrap();
        let mut command = Command::new("pdflatex");
        let output =
            command.args(["-interaction=nonstopmode", "paper.tex"]).current_dir(sandbox.path("")).output().ok()?;
        let said = String::from_utf8_lossy(&output.stdout).into_owned();
        assert!(output.status.success(), "{said}");
        Some(said)
    };
    let Some(said) = set(&inputs.concat()) else { return skip("pdflatex") };
    assert!(!said.contains("Overfull"), "{said}");
    let too_wide = format!("\\begin{{tabular}}{{l}}{}\\end{{tabular}}\n", "W".repeat(40));
    assert!(set(&too_wide).unwrap().contains("Overfull"));
}
