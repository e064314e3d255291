use std::fs;
use std::path::{Path, PathBuf};

use super::*;
use crate::scenario::Scenario;

fn open(source: impl AsRef<Path>, overrides: &[&str]) -> Settings {
    let overrides: Vec<_> = overrides.iter().map(|text| text.to_string()).collect();
    Settings::open(source.as_ref(), &overrides).unwrap()
}

fn project_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn files_in(folder: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(project_file(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.is_file()).collect()
}

#[test]
fn every_scenario_file_is_built_in_and_loads_without_warnings() {
    assert_eq!(files_in("scenarios").len(), BUILTINS.len());
    for builtin in BUILTINS {
        assert_eq!(open(builtin.name, &[]).warnings, [""; 0]);
        assert!(builtin.text.starts_with("# "), "{} states no lesson", builtin.name);
    }
}

#[test]
fn a_saved_scenario_loads_back_equal() {
    let blanks =
        ["cluster={prefill: {}, decode: {}}", "engine.enable_prefix_caching=false", "name=yes"];
    let settings = BUILTINS.iter().map(|builtin| open(builtin.name, &[]));
    for Settings { scenario, .. } in settings.chain([open("steady", &blanks)]) {
        let text = to_yaml(&scenario, Path::new("")).unwrap();
        assert_eq!(Settings::parse(&text, &[]).unwrap().scenario, scenario, "{text}");
    }
    assert_eq!(to_yaml(&Scenario::default(), Path::new("")).unwrap(), "version: 1\n");
}

#[test]
fn saved_paths_lead_from_the_new_folder() {
    let root = tempfile::tempdir().unwrap();
    let (trace, folder) = (root.path().join("trace.csv"), root.path().join("saved"));
    fs::write(&trace, "").and_then(|()| fs::create_dir(&folder)).unwrap();
    let mut scenario = open(&trace, &[]).scenario;
    assert!(to_yaml(&scenario, &folder).unwrap().contains("path: ../trace.csv\n"));
    scenario.workload.trace.as_mut().unwrap().path = "-".into();
    assert!(to_yaml(&scenario, &folder).unwrap_err().to_string().contains("stdin"));
}

#[test]
fn overrides_apply_in_order_and_reach_into_lists() {
    let overrides = [
        "cluster.workers=2",
        "cluster.workers=3",
        "events.0.fail_worker=2",
        "events.3={at: 1m, scale_to: 5}",
        "slo=null",
        "name=Run #2: a=b",
    ];
    let scenario = open("faults", &overrides).scenario;
    assert_eq!((scenario.cluster.workers, scenario.slo), (Some(3), None));
    assert_eq!((scenario.events[0].fail_worker, scenario.events[3].scale_to), (Some(2), Some(5)));
    assert_eq!(scenario.name.unwrap(), "Run #2: a=b");
}

#[test]
fn an_override_changes_one_use_of_an_alias() {
    let text = "cluster: {prefill: &pool {workers: 2}, decode: *pool}";
    let cluster =
        Settings::parse(text, &["cluster.decode.workers=5".into()]).unwrap().scenario.cluster;
    assert_eq!(
        (cluster.prefill.unwrap().workers, cluster.decode.unwrap().workers),
        (Some(2), Some(5))
    );
}

#[test]
fn an_override_replaces_a_key_under_its_other_name() {
    let text = "{slo: {itl_ms: 50}, engine: {max_running_requests: 4}}";
    let overrides = ["slo.tpot_ms=20".into(), "engine.max_num_seqs=8".into()];
    let scenario = Settings::parse(text, &overrides).unwrap().scenario;
    let slo = scenario.slo.unwrap();
    assert_eq!(
        (slo.tpot_ms, slo.itl_ms, scenario.engine.max_num_seqs),
        (Some(20.0), None, Some(8))
    );
    let both = Settings::parse("slo: {itl_ms: 50, tpot_ms: 20}", &[]).unwrap_err();
    assert!(both.to_string().contains("itl_ms is the same key"), "{both}");
}

#[test]
fn loading_tells_its_progress() {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("trace.jsonl");
    fs::write(
        &trace,
        "{\"timestamp\": 0, \"input_length\": 4, \"output_length\": 1}\n".repeat(20_000),
    )
    .unwrap();
    let mut shares = Vec::new();
    let loaded = open(&trace, &[]).load(&mut |share| shares.push(share)).unwrap();
    assert_eq!(loaded.workload.requests.len(), 20_000);
    assert!(shares.is_sorted() && shares[0] < 0.5 && shares[shares.len() - 1] > 0.9, "{shares:?}");
}

#[test]
fn the_reference_has_every_key() {
    let page = |name: &str| fs::read_to_string(project_file(name)).unwrap();
    let reference = page("docs/scenario.md");
    let own_pages = [
        ("workload.", page("docs/workloads.md") + &page("docs/traces.md")),
        ("timing.", page("docs/timing.md") + &page("docs/models.md") + &reference),
    ];
    let is_documented = |key: &String| {
        let own = own_pages.iter().find(|(section, _)| key.contains(section));
        let text = own.map_or(&reference, |(_, text)| text);
        let name = key.rsplit('.').next().unwrap();
        [format!("`{name}`"), format!(".{name}`"), format!("{name}: ")]
            .iter()
            .any(|spelling| text.contains(spelling))
    };
    let missing: Vec<_> = keys::all().into_iter().filter(|key| !is_documented(key)).collect();
    assert_eq!(missing, [""; 0]);
}

#[test]
fn the_examples_in_the_manual_are_valid() {
    let mut examples = 0;
    for page in
        files_in("docs").into_iter().chain([project_file("README.md")]).filter(|page| page.exists())
    {
        let text = fs::read_to_string(&page).unwrap();
        for block in text.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next()) {
            let scenario = yaml::decode::<Scenario>(&yaml::parse(block).unwrap());
            assert_eq!(
                scenario.and_then(|scenario| scenario.validate()),
                Ok(()),
                "{}",
                page.display()
            );
            examples += 1;
        }
    }
    assert!(examples > 0);
}

#[test]
fn sglangs_switches_are_answered_with_ours() {
    for theirs in ["disable_overlap_schedule", "disable_radix_cache"] {
        let parse = |line: &str| Settings::parse(&format!("engine: {{kind: sglang, {line}}}"), &[]);
        let said = parse(&format!("{theirs}: true")).unwrap_err().to_string();
        let ours = said.rsplit('`').nth(1).unwrap();
        assert!(ours.ends_with(": false") && parse(ours).is_ok(), "{said}");
    }
}

#[test]
fn accepted_drafts_need_speculation() {
    let rows = "workload: {requests: [{input_length: 8, output_length: 4, accepted: [1]}]}";
    let is_warned = |set: &[String]| {
        let loaded = Settings::parse(rows, set).unwrap().load(&mut |_| ()).unwrap();
        loaded.warnings.iter().any(|warning| warning.contains("`accepted` has no effect"))
    };
    assert!(is_warned(&[]));
    assert!(!is_warned(&["engine.num_speculative_tokens=2".into()]));
}
