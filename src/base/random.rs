//! Portable seeded randomness: one stream for each purpose, so that drawing more for one never
//! moves another.

use rand_pcg::Pcg64Mcg;
use xxhash_rust::xxh3::xxh3_128_with_seed;

pub type Stream = Pcg64Mcg;

/// 128 well-mixed bits that depend on all three arguments.
pub fn derive(seed: u64, purpose: &str, index: u64) -> u128 {
    let purpose = xxh3_128_with_seed(purpose.as_bytes(), seed) as u64;
    xxh3_128_with_seed(&index.to_le_bytes(), purpose)
}

/// The `index`th stream for `purpose`.
pub fn stream(seed: u64, purpose: &str, index: u64) -> Stream {
    Stream::new(derive(seed, purpose, index))
}
