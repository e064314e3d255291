use serde_json::{Value, json};

use super::*;
use crate::base::time::to_ms;

const POOL: u64 = 16384 * 64;

fn settings(json: Value) -> TimingSettings {
    let settings: TimingSettings = serde_json::from_value(json).unwrap();
    settings.validate("timing").unwrap();
    settings
}

fn timing(json: Value) -> Timing {
    Timing::new(&settings(json), |_| POOL).unwrap()
}

fn prefill(tokens: u64, context: u64) -> PassShape {
    PassShape {
        prefill_requests: 1,
        prefill_tokens: tokens,
        prefill_context: context,
        prefill_attention: tokens * context + tokens * (tokens + 1) / 2,
        ..PassShape::default()
    }
}

fn decode(requests: u32, each: u64) -> PassShape {
    let decode_context = u64::from(requests) * each;
    PassShape { decode_requests: requests, decode_context, ..PassShape::default() }
}

#[test]
fn the_polynomial_gives_the_mockers_values() {
    let polynomial = timing(json!({"kind": "polynomial"}));
    assert_eq!(polynomial.pass(&prefill(1000, 0)), 32_105_859);
    assert!((to_ms(polynomial.pass(&prefill(8192, 0))) - 169.137).abs() < 5e-4);
    assert_eq!(polynomial.pass(&decode(2, POOL / 4)), 26_310_000);
    assert_eq!(polynomial.pass(&decode(2, POOL)), 34_010_000);
    let uneven = PassShape { prefill_requests: 3, ..prefill(1000, 1) };
    assert_eq!(polynomial.pass(&uneven), polynomial.pass(&prefill(999, 0)));
}

#[test]
fn speedup_ratios_divide_their_parts() {
    let fast = timing(json!({"kind": "polynomial", "speedup_ratio": 2, "decode_speedup_ratio": 5}));
    let mixed = PassShape { decode_requests: 1, decode_context: POOL / 2, ..prefill(1000, 0) };
    assert_eq!(fast.pass(&mixed), 16_052_929 + 2_631_000);
}

#[test]
fn following_decodes_equal_single_passes() {
    for json in [
        json!({"kind": "constant", "pass_ms": 0.25}),
        json!({"kind": "polynomial", "decode_speedup_ratio": 3}),
        json!({}),
        json!({"model": "deepseek-v3", "gpu": "h200", "tensor_parallel": 8, "precision": "fp8"}),
    ] {
        let timing = timing(json);
        for (requests, draft_tokens) in [(0, 0), (1, 0), (7, 3), (900, 0)] {
            let first = PassShape { draft_tokens, ..decode(requests, 1000) };
            let mut lengths = Vec::new();
            timing.following_decodes(&PassShape { prefill_tokens: 9, ..first }, 300, &mut lengths);
            let single =
                |n: u64| timing.pass(&PassShape { draft_tokens, ..decode(requests, 1000 + n) });
            assert_eq!(lengths, (1..=300).map(single).collect::<Vec<_>>());
        }
    }
}

#[test]
fn the_default_model_sizes_the_cache() {
    let mut fits = None;
    let timing = Timing::new(&TimingSettings::default(), |tokens| *fits.insert(tokens.unwrap()));
    assert_eq!(timing.unwrap().kv_bytes_per_token(), Some(131_072));
    assert!((440_000..455_000).contains(&fits.unwrap()), "{fits:?}");
}
