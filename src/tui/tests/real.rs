//! Real servers: recordings of vLLM and SGLang, and scrapes written here.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use ratatui::layout::Rect;

use crate::base::time::SECOND;
use crate::live::real::{Heard, Replay, Watcher};
use crate::live::{Command, Options, Player, Snapshot};
use crate::scrape::{Gauge, Reading, ScrapeFile};
use crate::tui::Rehearsal;

const SMALL: Rect = Rect::new(0, 0, 80, 24);
/// 12:00:00 UTC.
const NOON: f64 = 1_798_200_000.0;

fn recording(name: &str) -> PathBuf {
    format!("tests/scrapes/{name}.txt.gz").into()
}

/// Paused at its start.
fn replay(paths: &[PathBuf]) -> Rehearsal {
    let options = Options { paused: true, ..Options::default() };
    let watcher = Replay::open(paths, SECOND).unwrap().read(&options).unwrap();
    Rehearsal::new(Box::new(watcher), SMALL)
}

fn metrics(waiting: u32, kv: f64, preemptions: u32) -> String {
    format!(
        "vllm:num_requests_running 2\nvllm:num_requests_waiting {waiting}\n\
         vllm:kv_cache_usage_perc {kv}\nvllm:num_preemptions_total {preemptions}\n"
    )
}

/// A watcher that a test goes on feeding while a screen shows it.
#[derive(Clone)]
struct Servers {
    watcher: Rc<RefCell<Watcher>>,
    seconds: u32,
}

impl Servers {
    fn watch(count: u32, options: &Options) -> (Self, Rehearsal) {
        let names: Vec<_> =
            (0..count).map(|it| format!("http://gpu:{}/metrics", 8000 + it)).collect();
        let watcher = Rc::new(Watcher::live(&names, NOON, SECOND, options).into());
        let servers = Self { watcher, seconds: 0 };
        (servers.clone(), Rehearsal::new(Box::new(servers), SMALL))
    }

    /// A second passes, in which the first servers give these replies, and the rest hang.
    fn reply(&mut self, replies: &[impl AsRef<str>]) -> &mut Self {
        let (mut watcher, at) = (self.watcher.borrow_mut(), NOON + f64::from(self.seconds));
        for (server, reply) in replies.iter().enumerate() {
            let reading = Reading::parse(reply.as_ref());
            watcher.hear(Heard::Scrape { server, at: at + 0.01, reading: reading.map(Box::new) });
        }
        watcher.hear(Heard::Time(at + 0.55));
        drop(watcher);
        self.seconds += 1;
        self
    }
}

impl Player for Servers {
    fn perform(&mut self, command: Command) {
        self.watcher.borrow_mut().perform(command);
    }

    fn play(&mut self, real: Duration) {
        self.watcher.borrow_mut().play(real);
    }

    fn is_playing(&self) -> bool {
        self.watcher.borrow().is_playing()
    }

    fn snapshot(&mut self) -> Snapshot {
        self.watcher.borrow_mut().snapshot()
    }
}

#[test]
fn each_step_of_a_replay_shows_the_next_scrape() {
    let path = recording("two-engines-burst");
    let mut screen = replay(std::slice::from_ref(&path));
    for scrape in ScrapeFile::open(Box::new(std::fs::File::open(path).unwrap())).unwrap() {
        let engines = scrape.unwrap().reading.unwrap().engines;
        assert_eq!(screen.side().workers.len(), 2);
        for (worker, engine) in screen.side().workers.iter().zip(engines) {
            let gauge = |gauge| engine.figures.gauge(gauge).unwrap();
            assert_eq!(f64::from(worker.queue), gauge(Gauge::Waiting));
            assert_eq!(Some(f64::from(worker.in_flight)), engine.figures.in_flight());
            assert!((worker.kv.occupancy() - gauge(Gauge::KvUsage)).abs() < 1e-6);
        }
        screen.press(".");
    }
    screen.shows("finished").shows("done 100").shows("engine 1").lacks("no data");
}

#[test]
fn a_replay_ends_on_what_the_benchmark_saw() {
    let mut screen = replay(&[recording("kv-starved")]);
    screen.press("* ").wait(0.1).shows("done 64").shows("preemptions 20");
    screen.press("\n").shows("317 blocks of 16").shows("mean TTFT 11.4 s").shows("mean ITL 124 ms");
    let charted = screen.press("z").side().chart.points.iter().filter_map(|it| it.preemptions);
    assert_eq!(charted.sum::<u64>(), 20);
}

#[test]
fn the_screens_of_a_recording() {
    let mut screen = replay(&[recording("kv-starved")]);
    insta::assert_snapshot!("real_cluster", screen.press("g60\n").text());
    insta::assert_snapshot!("real_worker", screen.press("2").text());
    replay(&[recording("sglang")])
        .shows("in flight 15")
        .shows("KV 89%")
        .shows("sglang")
        .lacks("UTC");
}

#[test]
fn no_screen_or_key_offers_what_only_a_simulation_has() {
    let mut screen = replay(&[recording("two-engines-burst")]);
    screen.press("g40\n").resize(200, 60);
    let absent = [
        "simulated",
        " pass ",
        "busy",
        "recomputed",
        "Router",
        "Report",
        "Schedule",
        "what if",
        "fork",
        "evict",
        "objective",
        "tour",
        "□",
        "NaN",
    ];
    for keys in ["", "2", "1H", "SSSSSS", "|", "?", ":", "b", "P", "g", "/"] {
        screen.press(keys).shows("REAL");
        absent.iter().for_each(|word| _ = screen.lacks(word));
        for (columns, rows) in [(1, 1), (6, 30), (21, 9), (44, 13), (300, 3)] {
            let area = Rect::new(0, 0, columns, rows);
            assert_eq!(
                crate::tui::view::draw(&screen.state, &screen.snapshot, area).buffer.area,
                area
            );
        }
        screen.state.overlay = None;
    }
    for key in ["3", "4", "5", "6", "7", "w", "f", "o", "s", "e", "v", "m", "t", "U", ">", "A"] {
        screen.press(key).shows("That needs a simulation");
        assert!(screen.effects.is_empty() && screen.state.overlay.is_none(), "{key}");
    }
    screen.press("bttft > 2s\n").shows("metrics cannot show `ttft > 2s`");
    assert!(screen.snapshot.breakpoints.is_empty());
}

#[test]
fn a_figure_that_the_metrics_lack_is_not_shown_as_zero() {
    let (mut servers, mut screen) = Servers::watch(1, &Options::default());
    screen.shows("has not answered yet").lacks("queued 0");
    servers.reply(&["vllm:num_requests_waiting 7"]).reply(&["vllm:num_requests_waiting 7"]);
    screen.shows("queued 7").lacks("KV 0").lacks("preemptions 0").lacks("done").lacks("p99 ~");
    let text = screen.text();
    let row = text.lines().find(|line| line.contains("▸w0")).unwrap();
    assert_eq!(row.split_whitespace().filter(|&it| it == "-").count(), 3, "{row}");
    let point = screen.side().chart.points[1];
    assert_eq!((point.queue, point.kv, point.preemptions), (Some(7.0), None, None));
}

#[test]
fn a_gap_is_a_gap_and_a_restart_loses_no_count() {
    let (mut servers, mut screen) = Servers::watch(1, &Options::default());
    (0..5).for_each(|count| _ = servers.reply(&[metrics(3, 0.5, 100 + count)]));
    screen.shows("● live").shows("12:00:04 UTC").shows("preemptions 4").lacks("░");
    (0..9).for_each(|_| _ = servers.reply(&["<html>"]));
    screen.shows("no data from w0: this is not Prometheus metrics").lacks("queued 3").lacks("50%");
    servers.reply(&[metrics(1, 0.25, 2)]);
    screen.shows("w0 restarted").shows("preemptions 6").shows("queued 1").shows("░ no data ░");
    let side = screen.side();
    assert_eq!(side.chart.gaps, vec![4 * SECOND..13 * SECOND]);
    let known = |index: usize| !(5..14).contains(&index);
    assert!(side.chart.points.iter().enumerate().all(|(at, it)| it.queue.is_some() == known(at)));
    assert!(side.history.of(0).enumerate().all(|(at, it)| it.unknown.kv != known(at)));
    screen.press("g8\n").shows("no data from 1 of 1").press("{").shows("queued 3");
}

#[test]
fn a_server_that_hangs_holds_up_no_other() {
    let (mut servers, mut screen) = Servers::watch(2, &Options::default());
    servers.reply(&[metrics(1, 0.2, 0), metrics(10, 0.4, 0)]);
    screen.shows("queued 11").shows("KV 30%").shows(":8001");
    servers.reply(&[metrics(2, 0.2, 0)]).reply(&[metrics(3, 0.2, 0)]);
    screen.shows("queued 3").shows("KV 20%").shows("no data from 1 of 2");
    assert!(screen.side().chart.gaps.is_empty());
}

#[test]
fn a_breakpoint_stops_the_screen_and_not_the_scraping() {
    let breakpoints = vec!["kv >= 95%".parse().unwrap()];
    let (mut servers, mut screen) =
        Servers::watch(2, &Options { breakpoints, ..Options::default() });
    for (second, kv) in (0..).zip([0.5, 0.95, 0.99, 0.5, 0.97, 0.1]) {
        servers.reply(&[metrics(second, 0.0, 0), metrics(0, kv, 0)]);
    }
    screen.shows("Stopped: kv >= 95%").shows("paused").shows("queued 1");
    assert_eq!((screen.state.worker, screen.snapshot.timeline.end), (1, 5 * SECOND));
    screen.press(" ").shows("replaying").wait(5.0).shows("Stopped").shows("queued 4");
    screen.press("C").shows("queued 1").press(",").shows("queued 0").lacks("Stopped");
    screen.press("}").shows("● live").shows("queued 5").press("n").shows("waiting for `preempt`");
    servers.reply(&[metrics(6, 0.0, 3), metrics(0, 0.0, 0)]);
    screen.shows("Stopped: preempt").shows("w0 made 3 preemptions");
    screen.press("bw2 queue > 1\n").shows("the last worker so far is w1");
}

#[test]
fn the_past_keeps_within_its_budget() {
    let options = Options { history_budget: Some(50_000), paused: true, ..Options::default() };
    let (mut servers, mut screen) = Servers::watch(1, &options);
    (0..1000).for_each(|second| _ = servers.reply(&[metrics(second, 0.5, second)]));
    screen.settle();
    let timeline = screen.snapshot.timeline.clone();
    assert!((40_000..=50_000).contains(&timeline.history_bytes) && timeline.start > 0);
    screen.shows(&format!("queued {}", timeline.start / SECOND));
    screen.press("}").shows("preemptions 999");
}

#[test]
fn files_are_lined_up_by_time_and_a_long_silence_is_skipped() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, waiting, seconds: &[u32]| {
        let scrape =
            |&at: &u32| format!("# scrape {}\n{}", NOON + f64::from(at), metrics(waiting, 0.5, 0));
        std::fs::write(folder.path().join(name), seconds.iter().map(scrape).collect::<String>())
            .unwrap();
        folder.path().join(name)
    };
    let mut screen = replay(&[write("a", 1, &[0, 2, 4, 6, 86_400]), write("b", 10, &[4, 6])]);
    screen.shows("queued 1 ").press("g4\n").shows("queued 11").press(" ").wait(4.0);
    screen.wait(0.1).shows("skipped").wait(2.0).shows("finished").shows("no data from 1 of 2");
    assert_eq!(screen.press("z").side().chart.gaps, vec![6 * SECOND..86_398 * SECOND]);
}
