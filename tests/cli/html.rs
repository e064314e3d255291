//! `--html`.

use crate::support::Sandbox;

const SCENARIO: &str = r#"
name: "<script>alert(1)</script>"
workload:
  synthetic:
    {requests: 80, rate: 60, input_tokens: 3000, output_tokens: 12, classes: [{name: "<img src=x>"}]}
slo: {ttft_ms: 300, percentile: 90}
"#;

#[test]
fn every_page_leads_with_its_verdict_and_holds_only_text_and_drawings() {
    let sandbox = Sandbox::new();
    sandbox.write("s.yaml", SCENARIO);
    for (command, verdict) in [
        ("run s.yaml", "The objective is missed"),
        ("compare s.yaml --vs cluster.workers=8 --table", "objective"),
        ("sweep s.yaml --vary cluster.workers=1,8 --plain", "cluster.workers=8"),
        ("plan s.yaml --seeds 1", "The fewest"),
        ("advise s.yaml", "Cause: "),
    ] {
        sandbox.run(&format!("{command} --html page.html")).ok();
        let page = sandbox.read("page.html");
        let headline =
            page.split("<h1").nth(1).and_then(|rest| rest.split("</h1>").next()).unwrap();
        assert!(headline.contains(verdict), "{command}: {headline}");
        let parts = [
            "<h1",
            "<svg",
            "The slowest requests",
            "How far to trust it",
            &format!("kvscope {command}"),
            "input_tokens: 3000",
        ];
        let places =
            parts.map(|part| page.find(part).unwrap_or_else(|| panic!("{command}: no {part}")));
        assert!(places.is_sorted(), "{command}");
        assert!(page.contains("&lt;script&gt;alert(1)"));
        for fetching in ["<script", "<img", "<link", "href=", "url(", "@import"] {
            assert!(!page.contains(fetching), "{command}: {fetching}");
        }
    }
    sandbox.run("run s.yaml --html s.yaml").refused(&["s.yaml"]);
}

#[test]
fn a_page_stays_under_two_megabytes() {
    let (sandbox, name) = (Sandbox::new(), "<".repeat(1000));
    let row = |at| {
        format!(
            "{{timestamp: {at}, input_length: 900, output_length: 9, request_id: '{name}{at}', class: '{}{name}'}}",
            at % 250
        )
    };
    let rows: Vec<_> = (0..600).map(row).collect();
    sandbox.write(
        "s.yaml",
        format!("cluster: {{workers: 1024}}\nworkload: {{requests: [{}]}}", rows.join(",")),
    );
    for command in ["run s.yaml", "compare s.yaml --vs seed=1 --table"] {
        sandbox.run(&format!("{command} --html page.html")).ok();
        assert!(sandbox.read("page.html").len() < 2_000_000);
    }
}
