//! The few numbers that are fitted to real servers. None belongs to a model or to one GPU.

use serde::{Deserialize, Serialize};

macro_rules! levels {
    ($($(#[$doc:meta])* $name:ident = $guess:literal,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct Levels {
            $($(#[$doc])* pub $name: f64,)+
        }

        #[cfg(feature = "internals")]
        impl Levels {
            /// Where every fit starts, and what it is drawn back to: round figures.
            pub const GUESS: Self = Self { $($name: $guess,)+ };

            pub fn values_mut(&mut self) -> Vec<&mut f64> {
                vec![$(&mut self.$name,)+]
            }
        }
    };
}

levels! {
    /// The speed of matrices in a server, over that of the kernels alone.
    matrix_compute = 1.0,
    /// The same for reading their weights.
    matrix_memory = 1.0,
    /// The same for the arithmetic of experts.
    expert_compute = 1.0,
    expert_skew = 1.0,
    attention_efficiency = 0.55,
    /// The share of peak bandwidth in reading KV.
    kv_efficiency = 0.85,
    link_efficiency = 0.8,
    activation_traffic = 10.0,
    /// A layer's norms and attention kernel, beside the overheads of its matrices.
    layer_us = 15.0,
    /// What a layer of fp8 experts adds, to quantize activations in blocks.
    block_scaling_us = 10.0,
    indexer_us = 40.0,
    collective_us = 5.0,
    pass_us = 500.0,
    scheduling_us = 2000.0,
    vllm_sequence_us = 10.0,
    sglang_sequence_us = 10.0,
    trtllm_sequence_us = 10.0,
    /// Launching a dense layer's kernels, without a CUDA graph.
    vllm_launch_us = 300.0,
    sglang_launch_us = 300.0,
    trtllm_launch_us = 300.0,
    /// What experts, a latent, an indexer or a state each add to that, in dense layers.
    further_launches = 2.0,
}
