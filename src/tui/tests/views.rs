//! Each view as text. After a wanted change, renew them with `INSTA_UPDATE=always cargo test`.

use super::{BUSY, POOLS, RANKS, SGLANG, TIERS, with};

/// A name, overrides, a time in seconds, the keys to press, and the size.
type Case = (&'static str, &'static [&'static str], f64, &'static str, (u16, u16));

const SMALL: (u16, u16) = (80, 24);
const MEDIUM: (u16, u16) = (120, 32);
const LARGE: (u16, u16) = (200, 50);

const SESSIONS: &[&str] = &["workload.synthetic.turns=3"];
const MANY: &[&str] = &["cluster.workers=256", "workload.speedup=50"];
const SCALING: &[&str] = &["cluster.startup=5s", "cluster.autoscaler={target: 8, max: 7}"];

const CASES: [Case; 21] = [
    ("schedule", &[], 7.0, "7uu", MEDIUM),
    ("schedule_of_pools", POOLS, 1.0, "7W", SMALL),
    ("cluster", &[], 8.0, "", SMALL),
    ("cluster_large", &[], 14.0, "", LARGE),
    ("worker", &[], 7.0, "2j", SMALL),
    ("requests", &[], 20.0, "3", SMALL),
    ("inspector", &[], 20.0, "3/preempted\n\n", MEDIUM),
    ("router", &[], 5.0, "4", SMALL),
    ("report", &[], 20.0, "5", MEDIUM),
    ("compare", &[], 2.0, "fj\n6\ng14\n", MEDIUM),
    ("heat_map", MANY, 1.0, "", SMALL),
    ("pools", POOLS, 5.0, "", MEDIUM),
    ("tiers", TIERS, 10.0, "", SMALL),
    ("scaling", SCALING, 7.0, "", MEDIUM),
    ("radix_tree", SGLANG, 2.0, "2j", MEDIUM),
    ("sessions", SESSIONS, 20.0, "3", (120, 16)),
    ("what_if", &[], 1.0, "w", SMALL),
    ("breakpoints", &[], 1.0, "b", SMALL),
    ("cursor", &[], 9.0, "|hhhhhhhh", MEDIUM),
    ("enlarged", &[], 9.0, "ZZ", SMALL),
    ("help", &[], 0.0, "?", LARGE),
];

#[test]
fn views_look_as_recorded() {
    for (name, set, seconds, keys, (columns, rows)) in CASES {
        let mut screen = with(BUSY, set, seconds);
        screen.resize(columns, rows).press(keys);
        // The what-if menu counts the scenario's keys, which are no matter of looks.
        let text = screen.text();
        let text: String =
            text.split_inclusive('\n').filter(|row| !row.contains("╰ 1–16 of ")).collect();
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(name, text);
        });
    }
}

#[test]
fn ranks_have_a_row_each() {
    let mut screen = with(BUSY, RANKS, 5.0);
    screen.resize(120, 36).press("2").shows("Ranks").shows("Last pass of w0.0");
    screen.press("G").shows("Last pass of w0.2");
}

#[test]
fn a_thousand_workers_fit_and_any_can_be_reached() {
    let mut screen = with(BUSY, &["cluster.workers=1024"], 0.5);
    screen.shows("Heat map").press("jl").shows("◆ w211 ").press("G").shows("◆ w1023 ");
    screen.press("H").shows("of 1,024").shows("▸w1023").press("\n").shows("of w1023");
    screen.press("⎋H").resize(200, 50).shows("Heat map").shows("w990 ").shows("▸w1023");
}

#[test]
fn a_large_cluster_shows_its_candidates_once_it_stands_still() {
    let mut screen = with(BUSY, MANY, 0.1);
    screen.press("4 ").wait(0.05).shows("pause, or select");
    screen.press(" ").shows("the lowest cost wins");
    assert_eq!(screen.side().router.as_ref().unwrap().shown.as_ref().unwrap().1.len(), 256);
}

#[test]
fn the_worker_view_shows_the_passes_in_flight_and_the_cache_groups() {
    with(BUSY, &[], 5.0).press("2").lacks("Passes in flight").lacks("Cache groups");
    let groups =
        "engine.kv_cache_groups=[{kind: mamba}, {kind: sliding_window, window: 64}, {kind: full}]";
    let mut screen = with(BUSY, &["engine.async_scheduling=true", groups], 5.0);
    screen.press("2").shows("Passes in flight").shows("2 of 2").shows("ends in").shows("starts in");
    screen.resize(120, 36).shows("Cache groups").shows("Mamba").shows("window 64").shows("full");
    with(BUSY, &["engine.pipeline_parallel=4"], 5.0).press("2").shows("of 4, in 4 stages");
}

#[test]
fn a_step_is_one_pass_even_where_two_are_formed_at_one_instant() {
    let set = ["engine.async_scheduling=true", "cluster.workers=1", "events=[]"];
    let mut screen = with(BUSY, &set, 0.0);
    screen.press(",,");
    let mut after = |keys: &str| {
        let side = screen.press(keys).side();
        (side.position.time, side.workers[0].counters.passes)
    };
    let forwards = [".", ".", ".", "."].map(&mut after);
    assert_eq!(forwards.map(|(_, passes)| passes), [1, 2, 3, 4]);
    assert_eq!(forwards[0].0, forwards[1].0);
    assert_eq!([",", ",", ","].map(after), [forwards[2], forwards[1], forwards[0]]);
}
