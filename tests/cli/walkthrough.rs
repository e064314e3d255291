//! Runs the worked examples of the manual.

use crate::support::Sandbox;

const MANUAL: &str = include_str!("../../docs/sizing.md");
const TRACE: &str = "azure_2023_code.csv";

fn blocks(language: &str) -> impl Iterator<Item = &'static str> {
    MANUAL.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language))
}

/// What a reader would act on: the answer of a plan, and which points of a sweep meet the objective.
fn conclusions(output: &str) -> Vec<&str> {
    let conclusion = |line: &'_ str| line.starts_with("answer") || line.ends_with(" met");
    let lines = output.lines().filter(|line| conclusion(line));
    lines.filter_map(|line| line.strip_prefix("answer").or(line.split([' ', '*']).next())).collect()
}

#[test]
#[ignore = "needs ../shared"]
fn shared_walkthrough_reaches_the_manuals_conclusions() {
    let sandbox = Sandbox::new();
    let trace = format!("{}/../shared/traces/{TRACE}", env!("CARGO_MANIFEST_DIR"));
    sandbox.write(TRACE, std::fs::read(trace).unwrap());
    sandbox.write("code.yaml", blocks("yaml\n").next().unwrap());
    let examples: Vec<&str> = blocks("console\n$ kvscope ").collect();
    assert!(examples.len() >= 3);
    for example in examples {
        let (arguments, shown) = example.split_once('\n').unwrap();
        let printed = sandbox.run(arguments).ok().stdout;
        assert_eq!(conclusions(&printed), conclusions(shown), "{arguments} now prints\n{printed}");
    }
}

#[test]
fn getting_started_finds_what_it_says() {
    let page = include_str!("../../docs/getting-started.md");
    let sandbox = Sandbox::new();
    sandbox.write("chat.yaml", page.split("```").find_map(|it| it.strip_prefix("yaml\n")).unwrap());
    let report = |set: &str| sandbox.run(&format!("run chat.yaml --json {set}")).json();
    let (two, three) = (report(""), report("--set cluster.workers=3"));
    assert_eq!((&two["slo_met"], &three["slo_met"]), (&false.into(), &true.into()));
    assert_eq!(three["preemptions"], 0);

    let mut command = sandbox.command("render chat.yaml -o - --keys");
    let screen = command.arg("3 enter esc 7 T T T").output().unwrap().stdout;
    assert!(String::from_utf8(screen).unwrap().contains("is preempted, as the last admitted"));
}
