//! What a model's layers imply: its weights, what it caches and the arithmetic of its attention.

use serde::{Deserialize, Serialize};

use crate::scenario::{Attention, Experts, KvSource, ModelSpec, Recurrent};

/// Counts of parameters, values and operations, over all layers.
#[derive(Clone, Debug, Default)]
pub struct Anatomy {
    pub layers: f64,
    pub hidden: f64,
    pub parts: Parts,
    /// Attention and recurrent layers.
    pub attention_params: f64,
    /// Those of them that come before the heads, so that every GPU has a copy.
    pub unsplit_params: f64,
    /// Dense feed-forward networks.
    pub dense_params: f64,
    /// The rest of a mixture that every token uses: shared experts, routers and projections.
    pub shared_params: f64,
    /// The output embedding.
    pub head_params: f64,
    /// The input embeddings, unless they are the same matrix.
    pub embedding_params: f64,
    /// The inner width of the widest network that a token goes through.
    pub widest: f64,
    /// Attention heads, of each kind of layer.
    pub heads: Vec<u32>,
    pub mixtures: Vec<Mixture>,
    pub spans: Vec<Span>,
    pub states: Vec<State>,
    /// Whether a recurrent layer comes before the first with KV.
    pub state_comes_first: bool,
}

/// How many layers have each thing that takes kernels of its own.
#[derive(Clone, Copy, Debug, Default)]
pub struct Parts {
    pub attention: f64,
    pub latent: f64,
    pub indexer: f64,
    pub recurrent: f64,
    pub dense: f64,
    pub experts: f64,
    pub shared_experts: f64,
}

/// Layers of routed experts.
#[derive(Clone, Copy, Debug)]
pub struct Mixture {
    pub layers: f64,
    pub routed: u32,
    pub per_token: f64,
    pub input_width: f64,
    pub params: f64,
}

/// Entries that some layers cache and attend to.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub layers: u32,
    /// How many earlier tokens a token reads the entries of. None: all.
    pub reach: Option<u32>,
    /// How many tokens' entries must be kept. None: all.
    pub kept: Option<u32>,
    /// In one layer, for each token: values in the cache's format, and bytes in one of their own.
    pub values: f64,
    pub bytes: f64,
    /// False if it reads an earlier layer's.
    pub is_stored: bool,
    /// Over how many GPUs the entries can be split. With more, they are copied.
    pub shards: u32,
    pub heads: Heads,
    /// Operations for one head to attend to one token, in a prefill.
    pub prefill_flops: f64,
    /// The same in a decode, where latent attention works on the latent itself.
    pub decode_flops: f64,
}

#[derive(Clone, Copy, Debug)]
pub enum Heads {
    Split(u32),
    /// Sparse latent attention gives each token a tile of its own, however few heads fill it.
    Tiled(u32),
    /// An indexer, which every GPU runs whole, in fp8.
    Unsplit(u32),
}

/// Recurrent layers.
#[derive(Clone, Copy, Debug)]
pub struct State {
    pub layers: u32,
    /// In one layer, for each request.
    pub bytes: f64,
    /// In one layer, the values that a token brings to its state.
    pub width: f64,
}

/// The kinds of model whose errors are measured apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Family {
    Dense,
    Moe,
    MoeWindow,
    MoeMla,
    MoeSparseMla,
    MoeHybrid,
}

impl Anatomy {
    pub fn of(model: &ModelSpec) -> Self {
        let (hidden, vocabulary) = (f64::from(model.hidden_size), f64::from(model.vocab_size));
        let own_input = if model.tie_word_embeddings == Some(true) { 0.0 } else { hidden };
        let mut anatomy = Self {
            layers: model.num_hidden_layers.into(),
            hidden,
            head_params: hidden * vocabulary,
            embedding_params: vocabulary * (own_input + or_zero(model.extra_embedding_size)),
            ..Self::default()
        };
        for layers in model.all_layers() {
            let count = layers.count;
            layers.attention.iter().for_each(|it| anatomy.add_attention(count, it));
            layers.recurrent.iter().for_each(|it| anatomy.add_recurrent(count, it));
            layers.experts.iter().for_each(|it| anatomy.add_experts(count.into(), it));
            if let Some(dense) = layers.dense {
                let (count, width) = (f64::from(count), f64::from(dense.width));
                anatomy.parts.dense += count;
                anatomy.dense_params += count * matrices(dense.gated) * hidden * width;
                anatomy.widest = anatomy.widest.max(width);
            }
        }
        anatomy
    }

    pub fn expert_params(&self) -> f64 {
        self.mixtures.iter().map(|mixture| mixture.params).sum()
    }

    pub fn parameters(&self) -> f64 {
        self.unrouted_params() + self.expert_params()
    }

    /// All of a dense model. Of a mixture, as their makers count: neither the experts that a
    /// token does not go to, nor the embeddings that it is only looked up in.
    pub fn active_parameters(&self) -> f64 {
        let used = |it: &Mixture| it.params * it.per_token / f64::from(it.routed);
        let looked_up = if self.is_mixture() { self.embedding_params } else { 0.0 };
        self.unrouted_params() - looked_up + self.mixtures.iter().map(used).sum::<f64>()
    }

    pub fn is_mixture(&self) -> bool {
        !self.mixtures.is_empty()
    }

    /// None if no measured model has this mix of layers.
    pub fn family(&self) -> Option<Family> {
        let has_window = self.spans.iter().any(|span| span.kept.is_some());
        let Parts { latent, indexer, recurrent, .. } = self.parts;
        Some(match (self.is_mixture(), has_window, latent > 0.0, indexer > 0.0, recurrent > 0.0) {
            (false, false, false, false, false) => Family::Dense,
            (true, false, false, false, false) => Family::Moe,
            (true, true, false, false, false) => Family::MoeWindow,
            (true, false, true, false, false) => Family::MoeMla,
            (true, false, true, true, false) => Family::MoeSparseMla,
            (true, false, false, false, true) => Family::MoeHybrid,
            _ => return None,
        })
    }

    fn unrouted_params(&self) -> f64 {
        let networks = self.dense_params + self.shared_params;
        self.attention_params + networks + self.head_params + self.embedding_params
    }

    fn add_attention(&mut self, layers: u32, it: &Attention) {
        let count = f64::from(layers);
        let (split, unsplit) = attention_params(it, self.hidden);
        self.attention_params += count * (split + unsplit);
        self.unsplit_params += count * unsplit;
        self.parts.attention += count;
        self.parts.latent += if it.latent.or(it.query_rank).is_some() { count } else { 0.0 };
        self.heads.push(it.heads);

        let whole = entries(layers, it);
        // A token is, on average, half way through its chunk.
        let local = Span {
            reach: it.window.or(it.chunk.map(|chunk| chunk.div_ceil(2))),
            kept: it.window.or(it.chunk),
            ..whole
        };
        if local.kept.is_some() {
            self.spans.push(local);
        }
        if local.kept.is_some() && it.compression.is_none() {
            return;
        }
        let tokens_each = it.compression.unwrap_or(1);
        let reach = it.sparse.map(|sparse| sparse.top_k.saturating_mul(tokens_each));
        self.spans.push(Span { reach, ..whole.compressed(tokens_each) });
        if let Some(indexer) = it.sparse.filter(|sparse| sparse.heads > 0) {
            let width = f64::from(indexer.head_dim);
            let keys = Span {
                values: 0.0,
                // One byte for each value, and a scale.
                bytes: width + 4.0,
                shards: 1,
                heads: Heads::Unsplit(indexer.heads),
                prefill_flops: 2.0 * width,
                decode_flops: 2.0 * width,
                ..whole
            };
            self.spans.push(keys.compressed(tokens_each));
            self.parts.indexer += count;
        }
    }

    fn add_recurrent(&mut self, layers: u32, it: &Recurrent) {
        let (count, heads) = (f64::from(layers), f64::from(it.heads));
        let values = heads * f64::from(it.head_dim);
        let width = values + 2.0 * f64::from(it.key_heads) * f64::from(it.key_dim);
        // Queries, keys and values; a gate and the output; and two numbers for each head.
        self.attention_params += count * self.hidden * (width + 2.0 * values + 2.0 * heads);
        self.parts.recurrent += count;
        self.state_comes_first |= self.spans.is_empty();
        let convolution = 2.0 * f64::from(it.conv_width.unwrap_or(4) - 1) * width;
        let value_bytes = if it.float32_state == Some(true) { 4.0 } else { 2.0 };
        let bytes = convolution + value_bytes * values * f64::from(it.key_dim);
        self.states.push(State { layers, bytes, width });
    }

    fn add_experts(&mut self, layers: f64, it: &Experts) {
        let (routed, per_token) = (f64::from(it.routed), f64::from(it.per_token));
        let (width, shared) = (f64::from(it.width), or_zero(it.shared_width));
        let input_width = it.input_width.map_or(self.hidden, f64::from);
        let params = layers * routed * matrices(it.gated) * input_width * width;
        self.mixtures.push(Mixture { layers, routed: it.routed, per_token, input_width, params });
        let around = matrices(it.gated) * shared + routed + 2.0 * or_zero(it.input_width);
        self.shared_params += layers * self.hidden * around;
        self.parts.experts += layers;
        self.parts.shared_experts += if shared > 0.0 { layers } else { 0.0 };
        self.widest = self.widest.max(per_token * width + shared);
    }
}

impl Span {
    /// Its length if it slides; a chunk does not.
    pub fn window(&self) -> Option<u32> {
        self.kept.filter(|_| self.kept == self.reach)
    }

    fn compressed(self, tokens_each: u32) -> Self {
        let [values, bytes, prefill_flops, decode_flops] =
            [self.values, self.bytes, self.prefill_flops, self.decode_flops]
                .map(|whole| whole / f64::from(tokens_each));
        Self { values, bytes, prefill_flops, decode_flops, ..self }
    }
}

fn or_zero(count: Option<u32>) -> f64 {
    count.map_or(0.0, f64::from)
}

fn matrices(gated: Option<bool>) -> f64 {
    if gated == Some(false) { 2.0 } else { 3.0 }
}

/// The widths of a key, its rotary part included, and of a value.
fn widths(it: &Attention) -> (f64, f64) {
    (f64::from(it.head_dim) + or_zero(it.rope_dim), it.value_dim.unwrap_or(it.head_dim).into())
}

/// As if it attended to every token.
fn entries(layers: u32, it: &Attention) -> Span {
    let ((key, value), kv_heads) = (widths(it), it.kv_heads.unwrap_or(it.heads));
    let cached = if it.kv == Some(KvSource::OneVector) { key } else { key + value };
    let plain = Span {
        layers,
        reach: None,
        kept: None,
        values: f64::from(kv_heads) * cached,
        bytes: 0.0,
        is_stored: it.kv != Some(KvSource::Borrowed),
        shards: kv_heads,
        heads: Heads::Split(it.heads),
        prefill_flops: 2.0 * (key + value),
        decode_flops: 2.0 * (key + value),
    };
    let Some(latent) = it.latent.map(f64::from) else { return plain };
    let values = latent + or_zero(it.rope_dim);
    let decode_flops = 2.0 * (values + latent);
    let span = Span { values, shards: 1, decode_flops, ..plain };
    match it.sparse {
        Some(_) => Span { heads: Heads::Tiled(it.heads), prefill_flops: decode_flops, ..span },
        None => span,
    }
}

/// Of one layer: those that are split by heads, and the others.
fn attention_params(it: &Attention, hidden: f64) -> (f64, f64) {
    let (heads, (key, value)) = (f64::from(it.heads), widths(it));
    let query_source = it.query_rank.map_or(hidden, f64::from);
    let mut unsplit = hidden * or_zero(it.query_rank);
    let mut split = query_source * heads * key;

    let kv_heads = f64::from(it.kv_heads.unwrap_or(it.heads));
    split += match (it.kv.unwrap_or_default(), it.latent.map(f64::from)) {
        (KvSource::Borrowed, _) => 0.0,
        (_, Some(latent)) => {
            unsplit += hidden * (latent + or_zero(it.rope_dim));
            latent * heads * (f64::from(it.head_dim) + value)
        }
        (KvSource::Separate, None) => hidden * kv_heads * (key + value),
        (KvSource::OneMatrix | KvSource::OneVector, None) => hidden * kv_heads * key,
    };
    let (outputs, groups) = (heads * value, f64::from(it.output_groups.unwrap_or(1)));
    split += (it.output_rank)
        .map_or(outputs * hidden, |rank| f64::from(rank) * (outputs + groups * hidden));
    split += if it.gated == Some(true) { hidden * outputs } else { 0.0 };
    // A compressor has a matrix for its entries, and one for their weights.
    unsplit += it.compression.map_or(0.0, |_| 2.0 * hidden * key);
    if let Some(indexer) = it.sparse.filter(|sparse| sparse.heads > 0) {
        let (heads, width) = (f64::from(indexer.heads), f64::from(indexer.head_dim));
        unsplit += query_source * heads * width + hidden * (width + heads);
    }
    (split, unsplit)
}
