//! The share of their remaining output that admission keeps free for running sequences.
//!
//! It decays while decodes go well, and jumps back after a retraction. The arithmetic is in
//! SGLang's order, since a last bit can decide an admission.

const INITIAL: f64 = 0.7;
const FLOOR_SHARE: f64 = 0.14;
const DECAY_PASSES: f64 = 600.0;
/// The tokens that a retraction secures for each survivor.
pub const RETRACTION_TOKENS: u64 = 20;

#[derive(Clone, Debug)]
pub struct OutputRatio {
    pub value: f64,
    floor: f64,
    step: f64,
}

impl OutputRatio {
    pub fn new(conservativeness: f64) -> Self {
        let value = (INITIAL * conservativeness).min(1.0);
        let floor = value * FLOOR_SHARE;
        Self { value, floor, step: (value - floor) / DECAY_PASSES }
    }

    pub fn decay(&mut self, passes: u32) {
        for _ in 0..passes {
            self.value = (self.value - self.step).max(self.floor);
            if self.value == self.floor {
                break;
            }
        }
    }

    /// The `survivors` of a retraction have `generated` of their `wanted` tokens.
    pub fn after_retraction(&mut self, survivors: u64, generated: u64, wanted: u64) {
        let secured = generated + RETRACTION_TOKENS * survivors;
        self.value = (secured as f64 / (wanted + 1) as f64).min(1.0);
    }
}
