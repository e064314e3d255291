use proptest::prelude::*;

use super::*;

#[test]
fn conditions_are_read_as_people_type_them() {
    let cases = [
        ("preemption", "preempt"),
        ("  Worker 3   PREEMPT ", "worker 3 preempt"),
        ("w3 evict", "worker 3 evict"),
        ("objective miss", "miss"),
        ("queue>20", "queue > 20"),
        ("total in flight >= 7", "cluster in_flight >= 7"),
        ("kv > 0.95", "kv > 95%"),
        ("worker w1 kv<=12.5 %", "worker 1 kv <= 12.5%"),
        ("TTFT > 1.5s", "ttft > 1500ms"),
        ("latency > 2 m", "e2e > 120s"),
        ("pass = 12", "pass == 12"),
        ("R7", "request r7"),
        ("request Chat > 1", "request Chat > 1"),
    ];
    for (typed, shown) in cases {
        assert_eq!(typed.parse::<Condition>().unwrap().to_string(), shown);
    }
}

#[test]
fn a_bad_condition_says_how_to_mend_it() {
    let cases = [
        ("", "says nothing to wait for"),
        ("worker 3", "says nothing to wait for"),
        ("worker preempt", "worker needs a number"),
        ("premept", "did you mean preempt?"),
        ("qeue > 3", "did you mean queue?"),
        ("queue", "like queue > 20"),
        ("kv 95%", "like kv > 95%"),
        ("queue > many", "\"many\" is not a whole number"),
        ("kv > 95", "like 95%"),
        ("kv > nan", "like 95%"),
        ("ttft > 2", "with a unit"),
        ("preempt > 2", "takes no comparison"),
        ("request", "needs an id"),
        ("worker 1 time > 2s", "leave the worker out"),
    ];
    for (typed, advice) in cases {
        let error = typed.parse::<Condition>().unwrap_err();
        assert!(error.contains(advice), "{typed:?}: {error}");
    }
}

#[test]
fn a_scenario_names_the_key_of_a_bad_condition() {
    let breakpoints = vec!["preempt".into(), "queue >".into()];
    let scenario = Scenario { breakpoints, ..Scenario::default() };
    assert_eq!(check_conditions(&scenario).unwrap_err().key, "breakpoints.1");
}

proptest! {
    #[test]
    fn whatever_is_read_displays_as_itself(
        text in "(worker 2 |w9 |cluster )?(queue|kv|ttft|time|pass|request|evict|\\PC{0,4}) ?[<>=]{0,2} ?[0-9.]{0,4}(%|s|ms|\\PC)?",
    ) {
        if let Ok(condition) = text.parse::<Condition>() {
            prop_assert_eq!(condition.to_string().parse(), Ok(condition));
        }
    }
}
