//! Files that get mistaken for a trace or a scenario, and what to do with each.

use super::error::Fault;
use super::value::normalize;
use crate::scenario::TraceSettings;

/// Text may start with this many control bytes by accident.
const STRAY_CONTROLS: usize = 3;
const UNPACK: &str = "unpack it first; only gzip and zstd are read directly";
const EXPORT: &str = "export it as CSV or JSON Lines";

/// The offset of a signature, that signature, what it marks, and what to do.
const SIGNATURES: &[(usize, &[u8], &str, &str)] = &[
    (
        0,
        b"version https://git-lfs",
        "a Git LFS pointer, not the data",
        "fetch it with `git lfs pull`",
    ),
    (0, b"/annex/objects/", "a git-annex pointer, not the data", "fetch it with `git annex get`"),
    (0, b"<!DOCTYPE", "a web page, not the data", "download the raw file"),
    (0, b"<!doctype", "a web page, not the data", "download the raw file"),
    (0, b"<html", "a web page, not the data", "download the raw file"),
    (0, b"PK\x03\x04", "a zip archive or an Excel workbook", "unpack it, or export it as CSV"),
    (0, b"\xd0\xcf\x11\xe0", "an Excel workbook", EXPORT),
    (0, b"PAR1", "a Parquet file", EXPORT),
    (0, b"ARROW1", "an Arrow file", EXPORT),
    (0, b"\xfd7zXZ", "compressed with xz", UNPACK),
    (4, b"1AY&SY", "compressed with bzip2", UNPACK),
    (257, b"ustar", "a tar archive", UNPACK),
    (0, b"\xff\xfe\0\0", "UTF-32 text", "save it as UTF-8"),
    (0, b"\0\0\xfe\xff", "UTF-32 text", "save it as UTF-8"),
];

/// Words of which one gives such a file away, and what to say of it.
const KINDS: &[(&[&str], &str)] = &[
    (
        &["# HELP ", "# TYPE ", "\nvllm:", "\nsglang:"],
        "a server's metrics, which hold no single requests; describe the traffic in a scenario's \
         workload.synthetic (`kvscope new` starts one)",
    ),
    (
        &[
            "\"total_input_tokens\"",
            "\"aiperf_version\"",
            "\"request_start_ns\"",
            "\"guidellm_version\"",
        ],
        "a benchmark's result; `kvscope calibrate SCENARIO FILE` fits the timing to it",
    ),
    (&["\"num_hidden_layers\""], "a model's config.json; name it in a scenario's timing.model"),
    (&["phase,tokens,"], "a timing table; name it in a scenario's timing.path, with kind: table"),
    (
        &["(APIServer pid=", "Avg prompt throughput", "#running-req"],
        "a server's log, which holds no single requests; write its settings in a scenario \
         (`kvscope new` starts one)",
    ),
    (
        &[
            "#!/",
            "vllm serve",
            "vllm.entrypoints",
            "vllm-openai",
            "sglang serve",
            "sglang.launch_server",
            "trtllm-serve",
        ],
        "a launch script or description of a server; write its flags in a scenario's `engine` \
         (`kvscope new` starts one)",
    ),
    (
        &[
            "\"num_gpu_blocks\"",
            "\"max_num_seqs\"",
            "\"speedup_ratio\"",
            "\"engine_type\"",
            "max-num-seqs",
            "max-model-len",
            "tensor-parallel-size",
        ],
        "an engine's arguments; write them in a scenario's `engine` (`kvscope new` starts one)",
    ),
];

/// What a file is, if its first bytes show that it cannot be read.
pub fn by_signature(head: &[u8], is_utf16: bool) -> Option<String> {
    let is_marked = |at: usize, mark| {
        head.get(at..).is_some_and(|rest| rest.trim_ascii_start().starts_with(mark))
    };
    let known = SIGNATURES.iter().find(|(at, mark, ..)| is_marked(*at, mark));
    let is_binary = !is_utf16 && head.iter().filter(|&&byte| byte < b'\t').count() > STRAY_CONTROLS;
    let (what, remedy) =
        known.map(|kind| (kind.2, kind.3)).or(is_binary.then_some(("not text", EXPORT)))?;
    Some(format!("this is {what}; {remedy}"))
}

/// The position of a prompt among `names`, if none of them could be its length.
pub fn text_column(names: &[String]) -> Option<usize> {
    const TEXTS: &str = "conversations conversation messages prompt prompts text texts textinput \
        instruction question";
    let has = |name: &str, parts: &str| parts.split(' ').any(|part| name.contains(part));
    let is_length = |name: &String| {
        has(name, "tok len hash isl usage") && !has(name, "out max response completion decode")
    };
    let names: Vec<String> = names.iter().map(|name| normalize(name)).collect();
    let text = names.iter().position(|name| TEXTS.split(' ').any(|text| text == name));
    text.filter(|_| !names.iter().any(is_length))
}

/// For a file with no lengths, and `value` in its [`text_column`].
pub fn text_fault(value: &str, settings: &TraceSettings) -> Option<Fault> {
    let is_named = settings.columns.as_ref().is_some_and(|named| named.input_length.is_some());
    let message = "this holds text, not lengths; count its tokens with your model's tokenizer and write \
                   rows of timestamp, input_length and output_length, or describe the traffic in \
                   workload.synthetic";
    (!is_named && value.contains(char::is_alphabetic)).then(|| Fault::new(message))
}

/// What a file that could not be read is, by its start, and what to do with it.
pub fn recognize(head: &str) -> Option<String> {
    let (_, what) = KINDS.iter().find(|(words, _)| words.iter().any(|word| head.contains(word)))?;
    Some(format!("this is no trace or scenario, but {what}"))
}
