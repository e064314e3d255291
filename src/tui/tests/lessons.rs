//! Each built-in scenario without captions, played from start to end at its own speed. What its
//! description tells the viewer to watch for must happen, over all of the run.
//!
//! `tests/cli/scenarios.rs` shows that each lesson goes away when its setting is changed.

use std::time::Duration;

use crate::base::time::SECOND;
use crate::cluster::WorkerStatus;
use crate::event::{Outcome, RequestRecord, WorkerState};
use crate::input::BUILTINS;
use crate::live::Command;
use crate::tui::Rehearsal;

type Check = fn(&Played);

/// A scenario, words of its description, and what they claim.
const LESSONS: [(&str, &str, Check); 17] = [
    ("rush-hour", "Each wave fills the KV caches", |run| {
        for wave in (0..600).step_by(30).map(f64::from) {
            assert!(run.peak(wave, wave + 10.0, |it| it.kv.occupancy()) > 0.95, "{wave}");
            assert!(run.peak(wave, wave + 10.0, |it| it.queue.into()) >= 3.0, "{wave}");
            assert!(run.count(wave, wave + 10.0, |it| it.preemptions > 0) > 0, "{wave}");
            assert!(run.peak(wave + 23.0, wave + 26.0, |it| it.queue.into()) <= 2.0, "{wave}");
        }
    }),
    ("tiny", "batching, a prefix hit, then a preemption", |run| {
        assert!(run.peak(0.0, END, |it| it.running.into()) > 1.0);
        assert_eq!(run.count(0.0, END, |it| it.cached_tokens > 0 && it.preemptions > 0), 1);
    }),
    ("steady", "Queues stay empty and latency is flat", |run| {
        assert!(run.peak(0.0, END, |it| it.queue.into()) <= 4.0);
        let (early, late) = (run.mean(0.0, 30.0, ttft), run.mean(150.0, END, ttft));
        assert!(early < 1.3 * late && late < 1.3 * early);
    }),
    ("burst", "how long the queues and TTFT take", |run| {
        for start in (0..180).step_by(30).map(f64::from) {
            assert!(
                run.mean(start + 8.0, start + 10.0, ttft)
                    > 5.0 * run.mean(start + 26.0, start + 30.0, ttft)
            );
        }
    }),
    ("preemption-storm", "KV climbs to 100%, then preemptions", |run| {
        assert!(run.peak(0.0, 12.0, |it| it.kv.occupancy()) > 0.98);
        assert!(run.count(0.0, END, |it| it.recomputed_tokens > 0) > 50);
    }),
    ("prefix-caching", "The hit rate climbs", |run| {
        assert!(run.mean(0.0, 2.0, hit) < 0.6 && run.mean(30.0, END, hit) > 0.9);
        assert!(run.mean(0.0, 2.0, ttft) > 2.0 * run.mean(30.0, END, ttft));
    }),
    ("chunked-prefill", "Then chat flows, and documents take longer", |run| {
        let is_document = |it: &RequestRecord| it.input_length > 20_000;
        let worst_chat = |from, to| {
            run.arrived(from, to).filter(|it| !is_document(it)).map(ttft).fold(0.0, f64::max)
        };
        assert!(worst_chat(0.0, 14.0) > 2.0 * worst_chat(17.0, END));
        let prefill = |it: &RequestRecord| it.phases[crate::event::Phase::Prefill];
        let documents = |from, to| run.arrived(from, to).filter(|it| is_document(it)).map(prefill);
        assert!(documents(17.0, END).min() > documents(0.0, 14.0).min());
    }),
    ("kv-routing", "at 10 s", |run| {
        assert!(run.mean(15.0, END, hit) > 1.8 * run.mean(3.0, 10.0, hit));
        assert!(run.mean(3.0, 10.0, ttft) > 1.5 * run.mean(15.0, END, ttft));
    }),
    ("sglang-radix", "served by longest cached prefix", |run| {
        // In order of arrival, a cache of four documents in sixteen would hit a quarter.
        assert!(run.mean(0.0, END, hit) > 0.6);
    }),
    ("mixed-engines", "w0 preempts, w1 queues instead, w2 speculates", |run| {
        let [eager, reserving, drafting, two] = &run.samples.last().unwrap().1[..] else {
            panic!()
        };
        assert!(eager.counters.preemptions > 0 && reserving.counters.preemptions == 0);
        assert!(run.peak(0.0, END, |it| if it.id == 1 { it.queue.into() } else { 0.0 }) > 5.0);
        assert!(
            drafting.counters.decode_tokens > 2 * drafting.counters.decode_steps && two.ranks == 2
        );
    }),
    ("router-queue", "interactive requests pass it", |run| {
        let of = |is_short: bool| {
            run.mean(0.0, END, |it| {
                if (it.input_length < 1000) == is_short { ttft(it) } else { f64::NAN }
            })
        };
        assert!(of(false) > 3.0 * of(true));
    }),
    ("stale-routing", "prefix hits fall and TTFT rise", |run| {
        assert!(run.mean(3.0, 10.0, hit) > 1.5 * run.mean(15.0, 120.0, hit));
        assert!(run.mean(15.0, 120.0, ttft) > 1.3 * run.mean(3.0, 10.0, ttft));
    }),
    ("disaggregated", "ITL stays flat", |run| {
        let gaps = || run.records.iter().filter_map(RequestRecord::tpot);
        assert!(gaps().fold(0.0, f64::max) < 2.0 * gaps().fold(f64::INFINITY, f64::min));
        assert!(
            run.records.iter().all(|it| it.prefill_place.is_some() && it.prefill_place != it.place)
        );
    }),
    ("kv-tiers", "then serve the hits", |run| {
        let loaded =
            |it: &RequestRecord| f64::from(it.onboarded_tokens) / f64::from(it.input_length);
        assert!(run.mean(0.0, 3.0, loaded) < 0.2 && run.mean(60.0, END, loaded) > 0.5);
    }),
    ("agents", "each turn reuses the one before", |run| {
        let of = |is_first: bool, figure: fn(&RequestRecord) -> f64| {
            run.mean(0.0, END, |it| {
                if (it.turn.as_ref().unwrap().index == 0) == is_first {
                    figure(it)
                } else {
                    f64::NAN
                }
            })
        };
        assert!(of(false, |it| it.input_length.into()) > of(true, |it| it.input_length.into()));
        assert!(of(true, ttft) > 1.5 * of(false, ttft));
    }),
    ("autoscaling", "Queues build while they start", |run| {
        let workers_at = |time: f64| {
            let sample = run.samples.iter().find(|sample| sample.0 >= time).unwrap();
            sample.1.iter().filter(|it| it.state == WorkerState::Active).count()
        };
        for start in [0.0, 80.0, 160.0] {
            assert!(
                workers_at(start + 28.0) > workers_at(start + 2.0).max(workers_at(start + 76.0))
            );
            assert!(
                run.mean(start + 9.0, start + 14.0, ttft)
                    > 2.0 * run.mean(start + 60.0, start + 78.0, ttft)
            );
        }
    }),
    ("faults", "retried or shed until both recover at 30 s", |run| {
        let is_shed = |it: &RequestRecord| matches!(it.outcome, Outcome::Rejected(_));
        assert!(run.count(0.0, 6.0, |it| it.retries > 0) > 0 && run.count(10.0, 30.0, is_shed) > 0);
        let otherwise = run.count(0.0, 6.0, is_shed) + run.count(35.0, END, is_shed);
        assert!(run.count(10.0, 30.0, is_shed) > 10 * otherwise);
    }),
];

const END: f64 = f64::INFINITY;

struct Played {
    /// The workers, at times in seconds.
    samples: Vec<(f64, Vec<WorkerStatus>)>,
    records: Vec<RequestRecord>,
}

impl Played {
    fn through(name: &str, words: &str) -> Self {
        let mut screen = Rehearsal::open(name, &[], 200, 50).unwrap();
        screen.shows(words).command(Command::Resume);
        let mut samples = Vec::new();
        while !screen.snapshot.playback.finished {
            screen.play(Duration::from_millis(500));
            screen.snapshot = screen.session.snapshot();
            assert_eq!(screen.side().stall, None);
            samples.push((seconds(screen.snapshot.playback.now), screen.side().workers.clone()));
        }
        screen.shows("finished");
        Self { samples, records: screen.records() }
    }

    fn arrived(&self, from: f64, to: f64) -> impl Iterator<Item = &RequestRecord> {
        self.records.iter().filter(move |record| (from..to).contains(&seconds(record.arrival)))
    }

    fn count(&self, from: f64, to: f64, holds: impl Fn(&RequestRecord) -> bool) -> usize {
        self.arrived(from, to).filter(|record| holds(record)).count()
    }

    /// Over those for which `figure` is a number.
    fn mean(&self, from: f64, to: f64, figure: impl Fn(&RequestRecord) -> f64) -> f64 {
        let values: Vec<_> = self.arrived(from, to).map(figure).filter(|it| !it.is_nan()).collect();
        values.iter().sum::<f64>() / values.len() as f64
    }

    /// Of any worker.
    fn peak(&self, from: f64, to: f64, figure: impl Fn(&WorkerStatus) -> f64) -> f64 {
        let samples = self.samples.iter().filter(|sample| (from..to).contains(&sample.0));
        samples.flat_map(|sample| &sample.1).map(figure).fold(f64::NAN, f64::max)
    }
}

fn seconds(time: u64) -> f64 {
    time as f64 / SECOND as f64
}

fn ttft(record: &RequestRecord) -> f64 {
    record.ttft().map_or(f64::NAN, seconds)
}

fn hit(record: &RequestRecord) -> f64 {
    f64::from(record.cached_tokens) / f64::from(record.input_length)
}

#[test]
fn every_lesson_shows_what_its_description_says() {
    let lessons = BUILTINS.iter().filter(|builtin| !builtin.text.contains("\ncaptions:"));
    assert!(lessons.map(|builtin| builtin.name).eq(LESSONS.map(|lesson| lesson.0)));
    let fails = |&(name, words, check): &(&str, &str, Check)| {
        std::panic::catch_unwind(|| check(&Played::through(name, words))).is_err()
    };
    let failed: Vec<_> = LESSONS.into_iter().filter(fails).map(|lesson| lesson.0).collect();
    assert!(failed.is_empty(), "{failed:?}");
}
