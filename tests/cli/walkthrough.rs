//! Runs the worked examples of the manual.

use crate::support::Sandbox;

const SIZING: &str = include_str!("../../docs/sizing.md");
const TRACE: &str = "azure_2023_code.csv";

fn blocks(page: &'static str, language: &str) -> impl Iterator<Item = &'static str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language))
}

/// Each line that the page shows is printed, in that order. A line of `…` stands for some left out.
fn run_examples(sandbox: &Sandbox, page: &'static str) -> usize {
    let run = |example: &str| {
        let (arguments, shown) = example.split_once('\n').expect("a command and its output");
        let printed = sandbox.run(arguments).ok().stdout;
        let mut lines = printed.lines();
        for line in shown.lines().filter(|line| *line != "…") {
            assert!(lines.any(|it| it == line), "no {line:?}: {arguments} now prints\n{printed}");
        }
    };
    blocks(page, "console\n$ kvscope ").map(run).count()
}

#[test]
#[ignore = "needs ../shared"]
fn shared_sizing_prints_what_the_manual_shows() {
    let sandbox = Sandbox::new();
    let trace = format!("{}/../shared/traces/{TRACE}", env!("CARGO_MANIFEST_DIR"));
    sandbox.write(TRACE, std::fs::read(trace).unwrap());
    sandbox.write("code.yaml", blocks(SIZING, "yaml\n").next().unwrap());
    assert_eq!(run_examples(&sandbox, SIZING), 2);
}

#[test]
fn advice_prints_what_the_manual_shows() {
    assert_eq!(run_examples(&Sandbox::new(), include_str!("../../docs/advice.md")), 1);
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
