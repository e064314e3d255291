//! A figure has one definition, and says what time it covers.

use super::{BUSY, at, with};
use crate::base::text::{millis, percent};
use crate::base::time::SECOND;

/// The cells of the table row that starts with `name`.
fn row(text: &str, name: &str) -> Vec<String> {
    let line = text.lines().find_map(|line| line.split_once(&format!("│ {name} "))).unwrap().1;
    let cells = line.split(['│', '┃']).next().unwrap().split("  ").map(str::trim);
    cells.filter(|cell| !cell.is_empty()).map(String::from).collect()
}

#[test]
fn ttft_and_the_hit_rate_are_the_same_in_every_view() {
    for set in [&[][..], &["warmup=3s"], &["faults.timeout=4s"]] {
        let mut screen = with(BUSY, set, 30.0);
        screen.resize(140, 44).press("g6\ng9\n5");
        let (headline, report) = (screen.side().headline, screen.side().report.clone().unwrap());
        assert!(report.overall.ttft.count > report.overall.e2e.count, "first tokens count");
        assert_eq!(headline.ttft_p99_ms, Some(report.overall.ttft.p99));
        assert_eq!(headline.hit, Some(report.overall.first_admission_reused_ratio));
        assert_eq!(screen.side().totals.itl_p99_ms, Some(report.itl.p99));

        let (p50, p99) = (millis(report.overall.ttft.median), millis(report.overall.ttft.p99));
        let hit = percent(headline.hit.unwrap());
        let latencies = row(&screen.shows(&format!("TTFT p99 {p99}")).text(), "TTFT");
        assert_eq!((&latencies[1], &latencies[3]), (&p50, &p99));
        if report.tally.failed == 0 {
            screen.shows(&format!("p99 TTFT is {p99}"));
        }
        let compared = screen.press("f⎋").text();
        let rows =
            ["TTFT p50", "TTFT p99", "Prefix hit"].map(|name| row(&compared, name).remove(0));
        assert_eq!(rows, [p50, p99, hit]);
    }
}

#[test]
fn at_the_end_they_are_the_reports() {
    let mut screen = with(BUSY, &["warmup=3s", "faults.timeout=4s"], 999.0);
    let (headline, report) =
        (screen.press("5").side().headline, screen.side().report.clone().unwrap());
    assert!(report.tally.failed > 0 && report.tally.in_flight == 0);
    assert_eq!(headline.ttft_p99_ms, Some(report.overall.ttft.p99));
    assert_eq!(headline.hit, Some(report.overall.first_admission_reused_ratio));
    assert_eq!(headline.objective.map(|it| it.met), report.meets_objective());
}

#[test]
fn a_chart_ranks_its_samples_as_the_report_does() {
    let row = |input| format!("{{timestamp: 0, input_length: {input}, output_length: 1}}");
    let rows = format!("workload={{requests: [{}, {}]}}", row(10), row(30));
    let mut screen =
        with(BUSY, &[&rows, "cluster.workers=1", "engine.max_num_batched_tokens=20"], 1.0);
    let side = screen.press("5").side();
    let point = side.chart.points.iter().find_map(|point| point.ttft).unwrap();
    assert_eq!((point.p50_ms, side.report.as_ref().unwrap().overall.ttft.median), (40.0, 40.0));
}

#[test]
fn each_says_what_time_it_covers() {
    let mut screen = at(BUSY, 9.0);
    screen.shows("now    in flight").shows("so far done").shows("last 125 ms: ");
    screen.shows("counts so far").shows("% of TTFTs over 1 s").shows("simulated");
    let mut screen = with(BUSY, &["warmup=3s"], 9.0);
    screen.resize(120, 35).shows("since 00:03 ITL p99").press("5").shows("rates since 00:03");
}

#[test]
fn a_comparison_counts_from_where_the_runs_part() {
    let mut screen = at(BUSY, 40.0);
    let before = screen.side().tally.completed;
    screen.resize(120, 35).press("f/workers\n5\ng60\n").shows("since 00:40, where they part");
    let text = screen.shows("B: scale to 5 workers").text();
    assert_eq!(row(&text, "GPU-hours")[2], "+25% ✗");
    for side in &screen.snapshot.sides {
        assert_eq!(side.report.as_ref().unwrap().tally.completed, side.tally.completed - before);
    }
    assert_eq!(screen.press("g30\n").lacks("where they part").snapshot.compared_since, None);
}

#[test]
fn gaps_before_the_runs_part_do_not_dilute_them() {
    let mut screen = with(BUSY, &["cluster.workers=1", "workload.speedup=0.1"], 100.0);
    let text = screen.resize(120, 35).press("f/slow\n2\ng110\n").text();
    assert_eq!(row(&text, "ITL p50"), ["20 ms", "40 ms", "+100% ✗"]);
}

#[test]
fn the_timeline_reaches_the_end_of_the_run() {
    let mut screen = at("tiny", 0.0);
    let foreseen = screen.press("......").snapshot.timeline.clone();
    assert_eq!(screen.press("g1\n").snapshot.playback.now, foreseen.end);
    assert!(foreseen.end_is_known);

    // Too long to run ahead: a guess, which stays ahead of the present after the last arrival.
    let mut screen = with(BUSY, &["cluster.workers=1", "workload.synthetic.duration=8s"], 12.0);
    let timeline = screen.snapshot.timeline.clone();
    assert!(!timeline.end_is_known && timeline.end > 20 * SECOND, "{timeline:?}");
    assert_eq!(screen.press("g1\n").snapshot.timeline.end, timeline.end);
}
