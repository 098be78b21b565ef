//! What a command does to the files around it, and when its streams close or it is killed.

use std::process::{Child, Command, Stdio};

use crate::common::{Desk, SMALL};

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("s.yaml", SMALL);
    desk
}

fn start(desk: &Desk, line: &str, streams: impl Fn() -> Stdio) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tokencast"));
    command.current_dir(desk.path("")).args(shlex::split(line).unwrap());
    command.stdout(streams()).stderr(streams()).spawn().unwrap()
}

fn names(desk: &Desk, folder: &str) -> Vec<String> {
    let files = desk.path(folder).read_dir().unwrap();
    let mut names: Vec<String> = files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn an_earlier_result_that_is_read_stays_as_it_is() {
    let table = "hardware,model,input_tokens,output_tokens,concurrency,tpot_mean_ms\nl4,llama-3.2-1b,20,9,2,17\n";
    let (logging, fitting) = ("run s.yaml --per-request", "calibrate table.csv");
    for (first, input, second) in [
        (logging, "requests.csv", "run s.yaml --set 'workload={trace: out/requests.csv}'"),
        (
            logging,
            "requests.csv",
            "run s.yaml --set 'workload={trace: out/../out/requests.csv, rate: 1/s}' --per-request",
        ),
        (logging, "requests.csv", "sweep s.yaml --set 'variants={a: {workload: {trace: out/requests.csv}}}'"),
        (logging, "requests.csv", "validate out/requests.csv --scenario s.yaml"),
        (logging, "scenario.yaml", "run out/scenario.yaml --set seed=2"),
        (logging, "scenario.yaml", "compare s.yaml out/scenario.yaml"),
        (fitting, "calibration.yaml", "run s.yaml --calibration out/calibration.yaml"),
        (fitting, "calibration.yaml", "run s.yaml --set pools.main.calibration=out/calibration.yaml"),
        (fitting, "calibration.yaml", "run calibrated.yaml"),
        (fitting, "calibration.yaml", "run s.yaml"),
        ("sweep s.yaml --vary seed=1,2", "result.json", "merge out/result.json"),
    ] {
        let (desk, input) = (desk(), format!("out/{input}"));
        desk.write("table.csv", table);
        desk.write("calibrated.yaml", format!("{SMALL}calibration: out/calibration.yaml"));
        desk.output(&format!("{first} --out out"));
        let before = desk.read(&input);
        desk.output(&format!("{second} --out out"));
        assert!(desk.read(&input) == before, "{second}");
    }
}

#[test]
fn a_new_file_steps_aside_for_an_input_which_later_runs_do_not_remove() {
    let desk = desk();
    desk.output("run s.yaml --out out --per-request");
    let replay = "run s.yaml --out out --per-request --set 'workload={trace: out/requests.csv, requests: 3}'";
    let told = desk.command(replay).assert().success().get_output().stderr.clone();
    assert!(String::from_utf8_lossy(&told).contains("is an input, so the new one is requests-2.csv"));
    assert_eq!(desk.read("out/requests-2.csv").lines().count(), 1 + 3);
    desk.output("run s.yaml --out out");
    assert!(desk.read("out/requests.csv").lines().count() == 1 + 200 && !desk.path("out/requests-2.csv").exists());
    desk.output("run s.yaml --out out --per-request --set workload.requests=9");
    desk.output("run s.yaml --out out");
    assert_eq!(desk.read("out/requests.csv").lines().count(), 1 + 9);
}

#[test]
fn closed_streams_change_neither_the_files_nor_the_status() {
    let desk = desk();
    let closed_pipe = || std::io::pipe().unwrap().1.into();
    for (line, status, file) in [
        ("run s.yaml --out a", 0, "a/report.html"),
        ("run s.yaml --out b --set slo.ttft=1ms --check --json", 1, "b/result.json"),
        ("sweep s.yaml --vary seed=1,2 --shard 1/2 --out c --json", 0, "c/shard-1-of-2.json"),
        ("run missing.yaml", 2, "s.yaml"),
    ] {
        assert_eq!(start(&desk, line, closed_pipe).wait().unwrap().code(), Some(status), "{line}");
        assert!(desk.path(file).exists(), "{line}");
    }
}

#[test]
fn a_killed_run_leaves_nothing_that_outlasts_the_next() {
    let desk = desk();
    let mut endless = start(&desk, "run s.yaml --out out --per-request --set workload.requests=5e7", Stdio::null);
    while !desk.path("out").exists() {
        assert!(endless.try_wait().unwrap().is_none());
        std::thread::yield_now();
    }
    // A run that saves meanwhile does not wait for it.
    desk.output("run s.yaml --out out");
    let before = names(&desk, "out");
    endless.kill().and_then(|()| endless.wait()).unwrap();
    assert_eq!(names(&desk, "out").iter().filter(|name| name.starts_with('.')).count(), 1);
    desk.write("out/.tokencast-staging/result.json", "killed while saving");
    desk.write("out/.tokencast-a1B2c3/requests.csv", "left by 0.1.0");
    desk.output("run s.yaml --out out");
    assert_eq!(names(&desk, "out"), before);
}

#[test]
fn runs_into_one_folder_take_turns() {
    let desk = desk();
    let lines = ["run s.yaml --per-request", "sweep s.yaml --vary workload.concurrency=1,2"];
    let alone = lines.map(|line| {
        desk.output(&format!("{line} --out out"));
        names(&desk, "out")
    });
    for _ in 0..5 {
        // Holding the lock while they start makes them all want it at once.
        let lock = std::fs::File::open(desk.path("out/.tokencast-files")).unwrap();
        lock.lock().unwrap();
        let runs =
            [lines, lines].concat().into_iter().map(|line| start(&desk, &format!("{line} --out out"), Stdio::null));
        let runs: Vec<Child> = runs.collect();
        desk.output("run s.yaml --out elsewhere");
        drop(lock);
        assert!(runs.into_iter().all(|mut run| run.wait().unwrap().success()));
        assert!(alone.contains(&names(&desk, "out")));
    }
}

#[test]
fn shards_that_ran_on_different_inputs_are_not_merged() {
    let trace = |second: u32| format!("arrival_s,input_tokens,output_tokens\n0,5,5\n{second},5,5\n9,5,5\n");
    let chip = |memory: &str| format!("{{base: h100-sxm, memory: {memory}}}");
    let shard =
        "sweep s.yaml --set 'workload={trace: t.csv}' --vary seed=1,2 --vary pools.main.hardware=chip.yaml --out .";
    for (file, contents, flags, cause) in [
        ("t.csv", trace(2), "", "t.csv was not the same file"),
        ("chip.yaml", chip("91 GB"), "", "chip.yaml was not the same file"),
        ("t.csv", trace(1), "--runs 2", "`--runs 1` and `--runs 2`"),
    ] {
        let desk = desk();
        desk.write("t.csv", trace(1));
        desk.write("chip.yaml", chip("90 GB"));
        desk.output(&format!("{shard} --shard 1/2"));
        desk.output(&format!("{shard} --shard 2/2"));
        desk.output("merge shard-1-of-2.json shard-2-of-2.json --no-files");
        desk.write(file, contents);
        desk.output(&format!("{shard} --shard 2/2 {flags}"));
        let message = desk.error("merge shard-1-of-2.json shard-2-of-2.json");
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn shards_without_an_origin_are_judged_by_what_they_found_in_the_trace() {
    let desk = desk();
    for shard in [1, 2] {
        desk.write("t.csv", format!("arrival_s,input_tokens,output_tokens\n0,5,5\n{shard},5,5\n"));
        let line = format!("sweep s.yaml --set 'workload={{trace: t.csv}}' --vary seed=1,2 --shard {shard}/2");
        let mut stored = desk.json(&format!("{line} --json --no-files"));
        stored.as_object_mut().unwrap().remove("origin").unwrap();
        desk.write(&format!("{shard}.json"), stored.to_string());
    }
    assert!(desk.error("merge 1.json 2.json").contains("replayed different contents"));
}
