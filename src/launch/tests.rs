use super::command::Command;
use super::*;
use crate::input::Settings;
use crate::timing::MODELS;

fn launch(scenario: &str) -> Launch {
    Launch::new(&Settings::parse(&format!("version: 2\n{scenario}"), &[]).unwrap().setup)
}

#[test]
fn a_vllm_command_has_the_limits_and_what_is_not_default() {
    let launch = launch(
        "cluster: {workers: 3}\nrouter: {kind: kv}
engine: {max_model_len: 8192, enable_prefix_caching: false, kv_cache_tokens: 64000}
timing: {model: qwen3-32b, tensor_parallel: 2, precision: fp8, kv_cache_dtype: fp8}",
    );
    assert_eq!(
        launch.to_string(),
        "# 3 servers, each on 2 GPUs
vllm serve Qwen/Qwen3-32B --tensor-parallel-size 2 --quantization fp8 --kv-cache-dtype fp8_e4m3 \
--num-gpu-blocks-override 1001 --max-model-len 8192 --max-num-seqs 1024 \
--max-num-batched-tokens 8192 --no-enable-prefix-caching
# Give servers that share a node their own GPUs and --port.
# Put Dynamo's frontend before them, with --router-mode kv.
"
    );
}

#[test]
fn version_1_spells_out_its_own_defaults() {
    let lines = Launch::new(&Settings::parse("seed: 1", &[]).unwrap().setup).lines();
    for flag in ["--no-async-scheduling", "--gpu-memory-utilization 0.9", "--max-num-seqs 256"] {
        assert!(lines[0].contains(flag), "{lines:?}");
    }
}

#[test]
fn sglang_counts_over_all_ranks_under_dp_attention() {
    let launch = launch(
        "engine: {kind: sglang, dp_size: 8, max_num_seqs: 64, chunked_prefill_size: 4096,
  schedule_conservativeness: 0.3}
timing: {model: deepseek-v3, gpu: h200, expert_parallel: true}",
    );
    let line = "python -m sglang.launch_server --model-path deepseek-ai/DeepSeek-V3 --tp-size 8 \
                --max-running-requests 512 --chunked-prefill-size 32768 --attn-dp-size 8 --ep-size 8";
    assert_eq!(launch.servers, [Command { title: "1 server on 8 GPUs".into(), line: line.into() }]);
}

#[test]
fn each_pool_has_its_command_and_its_role() {
    let pools = "cluster: {prefill: {workers: 2, timing: {tensor_parallel: 2}}, decode: {}}";
    let vllm = launch(pools);
    assert_eq!(vllm.servers[0].title, "2 prefill servers, each on 2 GPUs");
    assert!(
        vllm.lines()[1].ends_with(r#"'{"kv_connector":"NixlConnector","kv_role":"kv_consumer"}'"#)
    );
    let sglang = launch(&format!("{pools}\nengine: {{kind: sglang}}"));
    assert!(sglang.lines()[0].ends_with("--disaggregation-mode prefill"));
    assert!(sglang.gateway.unwrap().contains("--pd-disaggregation"));
}

#[test]
fn a_name_stays_one_word_of_the_command() {
    let name = "a b'; $(reboot)/qwen3-8b";
    let line = &launch(&format!("timing: {{model: \"{name}\"}}")).lines()[0];
    assert_eq!(shell_words::split(line).unwrap()[2], name);
}

#[test]
fn every_built_in_model_is_known_by_its_hub_id() {
    for entry in MODELS.entries() {
        let found = entry.hub_id.as_deref().and_then(|id| MODELS.find(id));
        assert_eq!(found.map(|it| &it.name), Some(&entry.name));
    }
}

#[test]
fn a_setting_has_its_flags() {
    let cases: [(&str, &str, &[&str]); 7] = [
        ("", "engine.max_num_seqs=512", &["--max-num-seqs 512"]),
        ("", "engine.enable_prefix_caching=true", &["--enable-prefix-caching"]),
        ("", "engine.kv_cache_tokens=6400", &["--num-gpu-blocks-override 101"]),
        ("", "cluster.workers=4", &[]),
        ("", "router.kind=kv", &["--router-mode kv"]),
        (
            "engine: {kind: sglang}",
            "engine.enable_prefix_caching=true",
            &["without --disable-radix-cache"],
        ),
        (
            "cluster: {prefill: {}, decode: {}}",
            "cluster.decode.engine.max_num_seqs=7",
            &["--max-num-seqs 7"],
        ),
    ];
    for (scenario, setting, expected) in cases {
        let set = [setting.to_owned()];
        let settings = Settings::parse(&format!("version: 2\n{scenario}"), &set).unwrap();
        assert_eq!(flags(&settings.setup, &set), expected, "{setting}");
    }
}
