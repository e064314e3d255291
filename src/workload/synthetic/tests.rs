use super::*;
use crate::base::time::{MILLISECOND, SECOND, to_seconds};
use crate::workload::RequestSpec;

fn seeded(keys: &str, seed: u64) -> Workload {
    generate(&serde_yaml::from_str(&format!("{{{keys}}}")).unwrap(), seed).unwrap()
}

fn made(keys: &str) -> Workload {
    seeded(keys, 0)
}

fn each<T>(workload: &Workload, figure: impl Fn(&RequestSpec) -> T) -> Vec<T> {
    workload.requests.iter().map(figure).collect()
}

fn milliseconds(keys: &str) -> Vec<u64> {
    each(&made(keys), |request| (request.arrival + MILLISECOND / 2) / MILLISECOND)
}

/// Checks the mean and the standard deviation, each to 4%.
#[track_caller]
fn assert_moments(samples: &[f64], mean: f64, stddev: f64) {
    let count = samples.len() as f64;
    let found = samples.iter().sum::<f64>() / count;
    let spread = (samples.iter().map(|x| (x - found).powi(2)).sum::<f64>() / count).sqrt();
    assert!(
        (found / mean - 1.0).abs() < 0.04 && (spread / stddev - 1.0).abs() < 0.04,
        "{found} ± {spread}"
    );
}

#[test]
fn samples_are_pinned() {
    let workload = seeded(
        "requests: 4, arrivals: gamma, input_tokens: {distribution: lognormal, mean: 900, stddev: 700}, \
         output_tokens: {mean: 50}, turns: 2, think_time: {mean: 1s, stddev: 100ms}, followup_tokens: {min: 1, max: 99}",
        7,
    );
    let requests = each(&workload, |r| (r.arrival, r.input_length, r.output_length));
    assert_eq!(
        (requests, workload.dependencies[1].delay),
        (
            vec![(0, 547, 65), (0, 665, 110), (77_618_773, 710, 189), (77_618_773, 929, 123)],
            943_579_732
        )
    );
}

#[test]
fn changing_one_setting_moves_no_other_draw() {
    let keys = "requests: 50, input_tokens: {mean: 500}";
    let (plain, varied) = (
        made(keys),
        made(&format!(
            "{keys}, output_tokens: {{mean: 9}}, shared_prefix: {{ratio: 0.5, groups: 3}}"
        )),
    );
    let draws = |workload| each(workload, |request| (request.arrival, request.input_length));
    assert_eq!(draws(&plain), draws(&varied));
    assert_ne!(draws(&plain), draws(&seeded(keys, 1)));
}

#[test]
fn traffic_ends_at_the_first_limit() {
    let cases = [
        ("", 1000),
        ("requests: 7, turns: 3", 7),
        ("conversations: 7, turns: 3", 21),
        ("requests: 500, duration: 30s, rate: 0.1, arrivals: constant", 3),
        ("duration: 3s, arrivals: burst", 30),
        ("arrivals: constant, phases: [{duration: 1s}, {duration: 2s, rate: 0, ramp_to: 8}]", 18),
    ];
    for (keys, requests) in cases {
        assert_eq!(made(keys).requests.len(), requests, "{keys}");
    }
}

#[test]
fn phases_ramp_pause_and_repeat() {
    let phases = "phases: [{duration: 1s, rate: 2}, {duration: 1s, rate: 0}, {duration: 2s, rate: 0, ramp_to: 4}]";
    let even = milliseconds(&format!("requests: 8, arrivals: constant, {phases}"));
    assert_eq!(even, [0, 500, 2000, 3000, 3414, 3732, 4000, 4500]);
    assert_eq!(milliseconds(&format!("arrivals: burst, {phases}")), [0, 0, 2000, 2000, 2000, 2000]);
    assert_eq!(milliseconds("requests: 3, arrivals: burst"), [0, 0, 0]);
}

#[test]
fn gaps_have_their_distribution() {
    for (arrivals, stddev) in
        [("poisson", 0.05), ("gamma, smoothness: 0.25", 0.1), ("gamma, smoothness: 4", 0.025)]
    {
        let times =
            each(&made(&format!("requests: 40000, rate: 20, arrivals: {arrivals}")), |r| r.arrival);
        let gaps: Vec<_> = times.array_windows().map(|[a, b]| to_seconds(b - a)).collect();
        assert_moments(&gaps, 0.05, stddev);
    }
}

#[test]
fn lengths_have_their_distribution() {
    let lengths = |spread: &str| {
        each(&made(&format!("requests: 20000, input_tokens: {{{spread}}}")), |r| {
            f64::from(r.input_length)
        })
    };
    assert_moments(&lengths("mean: 500, stddev: 100"), 500.0, 100.0);
    assert_moments(&lengths("mean: 500"), 500.0, 500.0);
    assert_moments(&lengths("distribution: lognormal, mean: 500, stddev: 300"), 500.0, 300.0);
    assert_moments(&lengths("min: 1, max: 3"), 2.0, (2.0_f64 / 3.0).sqrt());
    assert!(
        lengths("mean: 500, stddev: 900, min: 400, max: 600")
            .iter()
            .all(|x| (400.0..=600.0).contains(x))
    );
    assert!(lengths("mean: 1, stddev: 9").iter().all(|&x| x >= 1.0));
}

#[test]
fn a_group_shares_its_prefix_and_no_more() {
    for prefix in ["tokens: 128", "ratio: 0.25"] {
        let workload = made(&format!("requests: 400, shared_prefix: {{groups: 4, {prefix}}}"));
        assert_eq!(workload.reusable_tokens(), (400 - 4) * 128);
    }
    let skewed = made("requests: 3000, shared_prefix: {groups: 2, tokens: 8, skew: 1}");
    let first = skewed.requests.iter().filter(|r| r.path.strand_at(0) == Strand::shared(0)).count();
    assert!((1900..2100).contains(&first.max(3000 - first)), "{first}");
}

#[test]
fn a_turn_quotes_all_earlier_prompts_and_outputs() {
    let workload = made(
        "conversations: 2, turns: 3, input_tokens: 8, output_tokens: 9, followup_tokens: 4, think_time: 2s, shared_prefix: {tokens: 3}",
    );
    assert_eq!(each(&workload, |request| request.input_length), [8, 21, 34, 8, 21, 34]);
    let common =
        |a: usize, b: usize| workload.requests[a].path.common_tokens(&workload.requests[b].path);
    assert_eq!([common(0, 1), common(1, 2), common(2, 5)], [17, 30, 3]);
    let waits: Vec<_> =
        workload.dependencies.iter().map(|d| (d.request.0, d.on.0, d.delay / SECOND)).collect();
    assert_eq!(waits, [(1, 0, 2), (2, 1, 2), (4, 3, 2), (5, 4, 2)]);
}

#[test]
fn a_fan_out_branches_from_a_turn_and_joins_in_the_next() {
    let workload = made(
        "conversations: 1, fan_out: 2, input_tokens: 10, output_tokens: 5, followup_tokens: 1",
    );
    assert_eq!(each(&workload, |request| request.input_length), [10, 16, 16, 26]);
    assert!(
        workload.requests[..3]
            .iter()
            .all(|r| r.path.common_tokens(&workload.requests[3].path) == 15)
    );
    let waits: Vec<_> = workload.dependencies.iter().map(|d| (d.request.0, d.on.0)).collect();
    assert_eq!(waits, [(1, 0), (2, 0), (3, 1), (3, 2)]);
}

#[test]
fn classes_have_their_share_and_their_own_settings() {
    let workload = made(
        "requests: 4000, output_tokens: 7, shared_prefix: {tokens: 5}, classes: [{name: chat, share: 3}, {name: off, share: 0}, \
         {name: batch, input_tokens: 9000, priority: 2, strict_priority: 1}]",
    );
    assert_eq!(workload.classes, ["chat", "off", "batch"]);
    let kinds = each(&workload, |r| {
        (r.class, r.input_length, r.output_length, r.priority, r.strict_priority)
    });
    let count = |kind| kinds.iter().filter(|&&other| other == kind).count();
    let (chat, batch) = (count((Some(0), 512, 7, 0, 0)), count((Some(2), 9000, 7, 2, 1)));
    assert!(chat + batch == 4000 && (900..1100).contains(&batch), "{chat} and {batch}");
    assert_eq!(workload.reusable_tokens(), (4000 - 2) * 5);
}
