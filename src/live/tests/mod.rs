mod breakpoints;
mod detail;
mod driver;
mod playing;
mod rewind;
mod what_if;

use std::sync::Arc;
use std::time::Duration;

use super::*;
use crate::cluster::tests::{parse, random_scenario, simulation};
use crate::report::{Recorder, Report};
use crate::scenario::{Scenario, View};

/// Cuts even a small run into many slices and checkpoints.
fn fine(options: Options) -> Options {
    let granularity = Granularity { slice: 100, checkpoint_spacing: 200, bytes_per_work: 1024 };
    Options { granularity, ..options }
}

/// Two workers that preempt, in passes of 10 ms. Requests come every 20 ms, for 0.8 s.
fn storm(settings: &[&str]) -> Scenario {
    let row = |n| format!("{{timestamp: {}, input_length: 40, output_length: 60}}", n * 20);
    let rows = (0..40).map(row).collect::<Vec<_>>().join(", ");
    let yaml = format!(
        "{{workload: {{requests: [{rows}]}}, cluster: {{workers: 2}}, router: {{kind: kv}},
          engine: {{block_size: 4, num_gpu_blocks: 80}}, timing: {{kind: constant, pass_ms: 10}},
          slo: {{ttft_ms: 500}}}}"
    );
    parse(&yaml, settings)
}

fn subject(scenario: &Scenario) -> Subject {
    let simulation = simulation(scenario);
    let (setup, workload) = (simulation.setup().clone(), Arc::clone(simulation.workload()));
    Subject { name: "test".into(), setup, workload, settings: None }
}

fn everything(view: View) -> Focus {
    Focus {
        view,
        log: LogQuery { rows: 0..60, ..LogQuery::default() },
        requests: RequestQuery { rows: 0..100, ..RequestQuery::default() },
        decisions: 0..20,
        ..Focus::default()
    }
}

fn session_with(scenario: &Scenario, options: &Options) -> Session {
    let mut session = Session::new(subject(scenario), None, &fine(options.clone()));
    session.perform(Command::Focus(everything(View::Cluster)));
    session
}

fn paused(scenario: &Scenario) -> Session {
    session_with(scenario, &Options { paused: true, ..Options::default() })
}

fn side(session: &mut Session) -> Side {
    session.snapshot().side().unwrap().clone()
}

fn play_to_end(session: &mut Session) {
    session.perform(Command::SetSpeed(Speed::FlatOut));
    session.perform(Command::Resume);
    session.play(Duration::ZERO);
    assert!(session.snapshot().playback.finished);
}

fn json(report: &Report) -> String {
    serde_json::to_string(&report.to_json()).unwrap()
}

fn headless(scenario: &Scenario) -> String {
    let mut simulation = simulation(scenario);
    let mut recorder = Recorder::new(&simulation);
    simulation.run(&mut recorder).unwrap();
    json(&Report::new(&simulation, &recorder))
}

fn condition(text: &str) -> Condition {
    text.parse().unwrap()
}

fn notice(session: &mut Session) -> String {
    session.snapshot().notice.unwrap().text
}

/// `KVSCOPE_SEEDS` asks for more.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("KVSCOPE_SEEDS").map_or(usual, |seeds| seeds.parse().unwrap())
}
