//! How near its peaks a generation of GPU comes, in each format, on kernels timed alone.
//!
//! The figures are robust fits to the kernel times of NVIDIA's aisimulate (Apache-2.0), in the
//! forms of `roofline.rs` and `experts.rs`. They give ratios; the servers give the levels.

use crate::scenario::{GpuSpec, Precision};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generation {
    Ampere,
    Hopper,
    Blackwell,
    /// Any card that is joined to others only by PCIe.
    Card,
}

/// The arithmetic that a GPU does on a format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Arithmetic {
    Bf16,
    Fp8,
    /// MXFP4 weights meet fp8 activations.
    Fp4ByFp8,
    Fp4,
    /// The weights are unpacked to bf16.
    Unpacked,
}

#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    pub overhead_us: f64,
    /// The share of peak bandwidth.
    pub memory: f64,
    /// The share of `peak_tflops`.
    pub compute: f64,
    /// The data sheet's figure for the format.
    pub peak_tflops: f64,
    /// Its activations are quantized in blocks, by a kernel of their own.
    pub scales_blocks: bool,
}

impl Generation {
    /// By its data sheet, so that a described GPU has one too.
    pub fn of(gpu: &GpuSpec) -> Self {
        match (gpu.link_gigabytes_per_second, gpu.fp8_tflops, gpu.fp4_tflops) {
            (None | Some(..100.0), ..) => Self::Card,
            (_, _, Some(_)) => Self::Blackwell,
            (_, Some(_), None) => Self::Hopper,
            (_, None, None) => Self::Ampere,
        }
    }
}

impl Kernel {
    /// One matrix multiplication.
    pub fn matrix(gpu: &GpuSpec, format: Precision) -> Self {
        use {Arithmetic::*, Generation::*};
        Self::new(gpu, format, |arithmetic| match (Generation::of(gpu), arithmetic) {
            (Ampere, Bf16) => (5.7, 0.73, 0.73),
            (Hopper, Bf16) => (4.8, 0.93, 0.84),
            (Hopper, Fp8) => (7.0, 0.86, 0.57),
            (Blackwell, Bf16) => (4.4, 0.86, 0.79),
            (Blackwell, Fp8 | Fp4ByFp8) => (7.4, 0.81, 0.44),
            (Blackwell, Fp4) => (8.0, 0.81, 0.46),
            (Card, Bf16) => (4.5, 0.94, 0.79),
            (Card, Fp8 | Fp4ByFp8) => (7.1, 0.94, 0.70),
            (Card, Fp4) => (14.3, 0.94, 0.70),
            // Unpacking was not measured alone; this is about what it costs the experts.
            _ => (7.0, 0.7, 0.6),
        })
    }

    /// All of one layer's routed experts.
    pub fn experts(gpu: &GpuSpec, format: Precision) -> Self {
        use {Arithmetic::*, Generation::*};
        Self::new(gpu, format, |arithmetic| match (Generation::of(gpu), arithmetic) {
            (Ampere, Bf16) => (38.0, 0.74, 0.46),
            (Ampere, _) => (41.0, 0.54, 0.42),
            (Hopper, Bf16) => (28.0, 0.83, 0.58),
            (Hopper, Fp8) => (33.0, 0.83, 0.32),
            (Hopper, _) => (41.0, 0.54, 0.53),
            (Blackwell, Bf16) => (11.5, 0.87, 0.79),
            (Blackwell, Fp8) => (24.0, 0.80, 0.20),
            (Blackwell, Fp4ByFp8) => (13.0, 0.79, 0.80),
            (Blackwell, Fp4) => (14.0, 0.78, 0.54),
            (Blackwell, Unpacked) => (16.0, 0.47, 0.29),
            (Card, Bf16) => (18.5, 0.96, 0.75),
            (Card, Unpacked) => (20.0, 0.87, 0.61),
            (Card, _) => (40.0, 0.86, 0.5),
        })
    }

    fn new(
        gpu: &GpuSpec,
        format: Precision,
        figures: impl Fn(Arithmetic) -> (f64, f64, f64),
    ) -> Self {
        let fp8 = gpu.fp8_tflops.unwrap_or(2.0 * gpu.bf16_tflops);
        // With the peak that its share was measured against. More than twice fp8's buys nothing.
        let (arithmetic, peak_tflops, reference) = match (format, gpu.fp8_tflops, gpu.fp4_tflops) {
            (Precision::Bf16, ..) => (Arithmetic::Bf16, gpu.bf16_tflops, gpu.bf16_tflops),
            (Precision::Fp8, Some(peak), _) => (Arithmetic::Fp8, peak, peak),
            (Precision::Fp4, _, Some(peak)) => (Arithmetic::Fp4ByFp8, peak, peak.min(fp8)),
            (Precision::Nvfp4, _, Some(peak)) => (Arithmetic::Fp4, peak, peak.min(2.0 * fp8)),
            _ => (Arithmetic::Unpacked, gpu.bf16_tflops, gpu.bf16_tflops),
        };
        let (overhead_us, memory, compute) = figures(arithmetic);
        let (compute, scales_blocks) =
            (compute * reference / peak_tflops, format == Precision::Fp8);
        Self { overhead_us, memory, compute, peak_tflops, scales_blocks }
    }
}

/// The share of its link that an all-reduce reaches, over that of eight Hopper GPUs. A switch
/// helps more GPUs more, and PCIe less.
pub fn link_ratio(gpu: &GpuSpec, gpus: u32) -> f64 {
    let of_eight = f64::from(gpus.clamp(2, 8)) / 8.0;
    match Generation::of(gpu) {
        Generation::Hopper => libm::pow(of_eight, 0.2),
        Generation::Blackwell | Generation::Ampere => 0.8 * libm::pow(of_eight, 0.2),
        Generation::Card => 0.6 * libm::pow(of_eight, -0.35),
    }
}
