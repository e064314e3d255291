//! The roofline's constants for one deployment: those given, and the built-in ones for the rest.

use super::Deployment;
use super::kernels::{Kernel, link_ratio};
use super::levels::Levels;
use crate::scenario::{Calibration, EngineKind, Precision};

/// No kernel times cover these parts. Each is a count of small kernels, at about 5 µs.
const SHARED_EXPERT_US: f64 = 10.0;
const LATENT_US: f64 = 15.0;
const RECURRENT_US: f64 = 15.0;
/// An all-reduce alone slows by about this with each doubling of the GPUs.
const COLLECTIVE_LATENCY_US: f64 = 1.0;

macro_rules! constants {
    ($($name:ident,)+) => {
        /// [`Calibration`] with every value filled in.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct Constants {
            $(pub $name: f64,)+
        }

        impl Constants {
            /// To three digits, so that a calibration can print them as they are.
            fn rounded(self) -> Self {
                Self { $($name: format!("{:.2e}", self.$name).parse().unwrap_or(self.$name),)+ }
            }

            fn with(self, given: Calibration) -> Self {
                Self { $($name: given.$name.unwrap_or(self.$name),)+ }
            }
        }

        impl From<Constants> for Calibration {
            fn from(constants: Constants) -> Self {
                Self { revision: Some(2), $($name: Some(constants.$name),)+ }
            }
        }
    };
}

constants! {
    compute_efficiency,
    attention_efficiency,
    memory_efficiency,
    link_efficiency,
    layer_overhead_us,
    collective_latency_us,
    pass_overhead_us,
    sequence_overhead_us,
    collective_overhead_us,
    scheduling_overhead_us,
    launch_overhead_us,
    activation_traffic,
    kv_read_ratio,
    expert_compute_ratio,
    expert_skew,
}

impl Constants {
    pub fn new(deployment: &Deployment, given: Option<Calibration>) -> Self {
        let built_in = match deployment.is_plain {
            true => Self::of_first_revision(deployment),
            false => Self::at(&super::trust::FIT.levels, deployment).rounded(),
        };
        built_in.with(given.unwrap_or_default())
    }

    /// The kernels' figures for its GPU and formats, brought to these levels.
    pub fn at(levels: &Levels, deployment: &Deployment) -> Self {
        let (gpu, model, formats) = (&deployment.gpu, &deployment.anatomy, deployment.formats());
        let (matrix, experts) = (deployment.main_kernel(), Kernel::experts(gpu, formats.experts));
        let compute_efficiency = (levels.matrix_compute * matrix.compute).min(1.0);
        let memory_efficiency = (levels.matrix_memory * matrix.memory).min(1.0);
        let (sequence_overhead_us, launch_us) = match deployment.server.kind {
            EngineKind::Sglang => (levels.sglang_sequence_us, levels.sglang_launch_us),
            EngineKind::Trtllm => (levels.trtllm_sequence_us, levels.trtllm_launch_us),
            _ => (levels.vllm_sequence_us, levels.vllm_launch_us),
        };

        let parts = model.parts;
        let two_matrices = |format| 2.0 * Kernel::matrix(gpu, format).overhead_us;
        let scaling = if experts.scales_blocks { levels.block_scaling_us } else { 0.0 };
        let small_kernels = (parts.attention + parts.recurrent)
            * (levels.layer_us + two_matrices(formats.attention))
            + parts.dense * two_matrices(formats.dense)
            + parts.experts * (experts.overhead_us + scaling)
            + parts.shared_experts * SHARED_EXPERT_US
            + parts.latent * LATENT_US
            + parts.recurrent * RECURRENT_US
            + parts.indexer * levels.indexer_us;
        let further = parts.experts + parts.latent + parts.indexer + parts.recurrent;
        let link = levels.link_efficiency * link_ratio(gpu, deployment.expert_gpus());
        Self {
            compute_efficiency,
            attention_efficiency: levels.attention_efficiency.min(1.0),
            memory_efficiency,
            link_efficiency: link.min(1.0),
            layer_overhead_us: small_kernels / model.layers,
            collective_latency_us: COLLECTIVE_LATENCY_US,
            pass_overhead_us: levels.pass_us,
            sequence_overhead_us,
            collective_overhead_us: levels.collective_us,
            scheduling_overhead_us: levels.scheduling_us,
            launch_overhead_us: launch_us
                * (1.0 + levels.further_launches * further / model.layers),
            activation_traffic: levels.activation_traffic,
            kv_read_ratio: levels.kv_efficiency / memory_efficiency,
            expert_compute_ratio: levels.expert_compute * experts.compute / compute_efficiency,
            expert_skew: levels.expert_skew,
        }
    }

    /// The values that a calibration of the first revision was fitted beside.
    fn of_first_revision(deployment: &Deployment) -> Self {
        let (pass_overhead_us, sequence_overhead_us) = match deployment.server.kind {
            EngineKind::Sglang => (1490.0, 27.5),
            EngineKind::Trtllm => (778.0, 6.32),
            _ => (2220.0, 34.2),
        };
        Self {
            compute_efficiency: if deployment.precision == Precision::Bf16 { 0.572 } else { 0.43 },
            attention_efficiency: 0.691,
            memory_efficiency: 0.917,
            link_efficiency: 0.678,
            layer_overhead_us: 29.8,
            collective_latency_us: 2.68,
            pass_overhead_us,
            sequence_overhead_us,
            collective_overhead_us: 0.0,
            scheduling_overhead_us: 0.0,
            launch_overhead_us: 0.0,
            activation_traffic: 0.0,
            kv_read_ratio: 1.0,
            expert_compute_ratio: 1.0,
            expert_skew: 0.0,
        }
    }
}

impl Deployment {
    /// That of the most of its dense weights, to which the efficiencies of a calibration refer.
    pub(super) fn main_kernel(&self) -> Kernel {
        let [first, rest @ ..] = self.dense_weights();
        let most = rest.into_iter().fold(first, |most, it| if it.0 > most.0 { it } else { most });
        Kernel::matrix(&self.gpu, most.1)
    }
}
