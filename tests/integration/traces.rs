//! No row, column or unit of a trace is dropped or guessed without a word.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use tokencast::Summary;

use crate::common::{Desk, logged, refusal, timed};

const LENGTHS: &str = "input_tokens,output_tokens";

fn scenario(desk: &Desk, contents: impl AsRef<[u8]>) -> String {
    timed("vllm", 10.0, 10.0, &format!("{{trace: '{}'}}", desk.write("trace", contents)))
}

/// The result, and the arrivals in milliseconds.
fn replay(contents: impl AsRef<[u8]>, overrides: &[&str]) -> (Summary, Vec<f64>) {
    let (summary, outcomes) = logged(&scenario(&Desk::new(), contents), overrides);
    (summary, outcomes.iter().map(|outcome| outcome.sent.ms()).collect())
}

#[track_caller]
fn assert_refused(contents: impl AsRef<[u8]>, cause: &str) {
    let message = refusal(&scenario(&Desk::new(), contents), &[]);
    assert!(message.contains(cause), "{message}");
}

fn warns(summary: &Summary, words: &str) -> bool {
    summary.warnings.iter().any(|warning| warning.to_string().contains(words))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

#[test]
fn a_stray_quote_is_refused_with_its_line() {
    for line_end in ["\n", "\r\n", "\r"] {
        let file = |prompts: [&str; 4]| {
            let rows = prompts.iter().enumerate().map(|(second, prompt)| format!("{second},{prompt},5,5{line_end}"));
            format!("arrival_s,prompt,{LENGTHS}{line_end}{}", rows.collect::<String>())
        };
        assert_refused(file(["a", "\"b", "c", "d"]), "line 3: a quote is never closed");
        assert_refused(file(["a", "b", "c", "\"d"]), "line 5: a quote is never closed");
        assert_refused(file(["a", "\"b", "\"c", "d"]), "line 3: a quote is not closed on its line, and joins 2 rows");
        assert_refused(file(["\"a", "b", "12\" long", "d"]), "line 2: a quote is not closed on its line");
        assert_eq!(replay(file(["\"a\n\nb, 1, 2\"", "12\" long", "\"c \"\"d\"\"\"", "e"]), &[]).1.len(), 4);
    }
}

#[test]
fn a_rejected_row_is_named_by_its_own_line_and_may_look_like_a_comment() {
    let file = format!("id,arrival_s,{LENGTHS}\n# a, note, with, many, commas\na,0,5,5\n\n\n#7,1,5,5\nb,2,5,5\n");
    for file in [file.replace('\n', "\r\n"), file] {
        let (summary, arrivals) = replay(file, &[]);
        assert_eq!(arrivals, [0.0, 2000.0]);
        assert!(warns(&summary, "rejected: 1, the first on line 6: it starts with `#`"), "{:?}", summary.warnings);
    }
}

#[test]
fn times_are_read_under_their_usual_names_in_every_unit() {
    for (name, first, second) in [
        ("timestamp", "1715300000", "1715300001.5"),
        ("timestamp", "1715300000000", "1715300001500"),
        ("ts", "1715300000000000", "1715300001500000"),
        ("created", "1715300000000000000", "1715300001500000000"),
        ("created_at", "\"2024-05-10T00:00:00Z\"", "\"2024-05-10T00:00:01.5Z\""),
        ("arrival_us", "0", "1500000"),
        ("Start time (s)", "\"7\"", "\"8.5\""),
    ] {
        let line = |time: &str| format!("{{\"{name}\": {time}, \"input_length\": 5, \"output_length\": \"5\"}}\n");
        let lines = format!("# exported\n{}// more\n{}", line(first), line(second));
        for file in [format!("{name},{LENGTHS}\n{first},5,5\n{second},5,5\n"), lines] {
            let (summary, arrivals) = replay(&file, &[]);
            assert!(arrivals[0] == 0.0 && (arrivals[1] - 1500.0).abs() < 1e-3, "{file}{arrivals:?}");
            assert!(!warns(&summary, "Trace"), "{file}");
        }
    }
}

#[test]
fn a_date_is_joined_with_its_time_of_day() {
    for (header, first, second) in [
        ("timestamp,clock", "2024-05-10,23:59:59", "2024-05-11,00:00:01"),
        ("Time,Date", "11:59:59 PM,5/20/2024", "12:00:01 AM,5/21/2024"),
        ("date,latency,time", "10.05.2024,00:00:09,09:00:00", "10.05.2024,00:00:01,09:00:02"),
        ("timestamp", "2024-05-10", "2024-05-10 00:00:02"),
        ("time_ms,timestamp", "900,2024-05-10 00:00:00", "400,2024-05-10 00:00:02"),
    ] {
        assert_eq!(
            replay(format!("{header},{LENGTHS}\n{first},5,5\n{second},5,5\n"), &[]).1,
            [0.0, 2000.0],
            "{header}"
        );
    }
}

#[test]
fn a_time_that_could_mean_two_things_is_refused() {
    assert_refused(
        format!("timestamp,{LENGTHS}\n2024-05-10,5,5\n2024-05-10,5,5\n"),
        "`timestamp` has dates but no time",
    );
    assert_refused(format!("date,sent,done,{LENGTHS}\n2024-05-10,09:00,09:01,5,5\n"), "both `sent` and `done`");
    assert_refused(format!("arrival_s,{LENGTHS}\n1715300000000,5,5\n"), "centuries away in the unit of `arrival_s`");
    assert_refused(
        r#"{"timestamp": 0.5, "input_tokens": 5, "output_tokens": 5}"#,
        "line 1: the time `0.5` has no unit",
    );
    assert_refused(format!("when,{LENGTHS}\n3,5,5\n"), "If the times are in `when`");
}

#[test]
fn a_row_without_a_time_is_rejected_even_if_it_comes_first() {
    let line = |time: &str| format!("{{{time}\"input_length\": 5, \"output_length\": 5}}\n");
    let (summary, arrivals) = replay(line("") + &line("\"timestamp\": 0, ") + &line("\"timestamp\": 40, "), &[]);
    assert_eq!((arrivals, summary.traces[0].first_rejected_line), (vec![0.0, 40.0], Some(1)));
}

#[test]
fn dates_without_their_seconds_are_flagged() {
    let file = |times: [&str; 3]| {
        format!("timestamp,{LENGTHS}\n{}", times.map(|time| format!("5/20/2024 {time},5,5\n").repeat(3)).concat())
    };
    assert!(warns(&replay(file(["9:00", "9:01", "9:02"]), &[]).0, "rounded to 60 s"));
    assert!(!warns(&replay(file(["9:00", "9:01", "9:02:00.5"]), &[]).0, "rounded"));
}

#[test]
fn milliseconds_that_look_like_seconds_are_flagged() {
    let is_flagged = |key: &str, gap: u32| {
        let line = |time: u32| format!("{{\"{key}\": {time}, \"input_length\": 5, \"output_length\": 5}},\n");
        warns(&replay(line(0) + &line(gap), &[]).0, "taken as milliseconds")
    };
    assert_eq!(
        [is_flagged("timestamp", 1), is_flagged("timestamp", 1000), is_flagged("arrival_ms", 1)],
        [true, false, false]
    );
}

#[test]
fn a_row_that_never_ends_is_refused_at_its_limit() {
    let start = gzip(format!("{LENGTHS},prompt\n5,5,a\n5,5,\"").as_bytes());
    assert_refused([start, gzip(&[b'x'; 1 << 20]).repeat(70)].concat(), "line 3: the row is longer than the limit");
}

#[test]
fn columns_that_are_not_replayed_are_named() {
    let (table, _) =
        replay(format!("id,start,NumImages,{LENGTHS},total_tokens\n1,3,1,5,5,10\n"), &["workload.rate=1/s"]);
    assert!(warns(&table, "ignored: `start`, `NumImages`."), "{:?}", table.warnings);
    let (dated, _) = replay(format!("date,{LENGTHS}\n2024-05-10,5,5\n"), &["workload.rate=1/s"]);
    assert_eq!(dated.traces[0].unused_columns, ["date"]);
    let line = |more: &str| format!("{{\"timestamp\": 0, \"input_length\": 5, \"output_length\": 1{more}}}\n");
    let (lines, _) = replay(line("").repeat(200) + &line(", \"images\": [\"a.png\"]"), &[]);
    assert_eq!(lines.traces[0].unused_columns, ["images"]);
}

#[test]
fn our_own_log_replays_without_a_warning_about_its_columns() {
    let desk = Desk::new();
    desk.output("run chat --set workload.requests=20 --per-request --out out");
    assert_eq!(replay(desk.read("out/requests.csv"), &[]).0.traces[0].unused_columns, [""; 0]);
}

#[test]
fn an_id_covers_as_many_tokens_as_the_lengths_show() {
    // Two prompts of 256 tokens share one id of 64, so 64 of 512 tokens hit.
    for (first, second, stated) in [
        ("1, 2, 3, 4", "1, 5, 6, 7", ""),
        (r#""a", "b", "c", "d""#, r#""a", "e", "f", "g""#, ""),
        ("1e30, 2e30, 3e30, 4e30", "1e30, 5e30, 6e30, 7e30", ""),
        ("1", "1", "\"block_size\": 64, "),
    ] {
        let line = |second: u32, ids: &str| {
            format!(
                "{{\"arrival_s\": {second}, {stated}\"input_length\": 256, \"output_length\": 1, \"hash_ids\": [{ids}]}}\n"
            )
        };
        let (summary, _) = replay(line(0, first) + &line(1, second), &[]);
        assert_eq!(summary.pools["main"].prefix_hit_rate, 0.125, "{first}");
        assert_eq!(warns(&summary, "taken as 64 tokens"), stated.is_empty());
        assert_eq!(warns(&summary, "2 trace rows have too many or too few"), !stated.is_empty());
    }
}

#[test]
fn gzip_is_unpacked_and_other_packings_are_named() {
    let line = |ms: u32| format!("{{\"timestamp\": {ms}, \"input_length\": 5, \"output_length\": 5}}\n");
    let table = gzip(format!("\u{feff}arrival_ms,{LENGTHS}\n0,5,5\n40,5,5\n").as_bytes());
    for file in [&table, &[gzip(line(0).as_bytes()), gzip(line(40).as_bytes())].concat()] {
        assert_eq!(replay(file, &[]).1, [0.0, 40.0]);
    }
    assert_refused(&table[..table.len() - 12], "trace");
    assert_refused(b"PK\x03\x04", "save it as CSV");
    let desk = Desk::new();
    desk.write("s.yaml", gzip(&vec![b' '; 5_000_000]));
    assert!(desk.error("run s.yaml").contains("unpacks to more than the limit of 4 MB"));
}
