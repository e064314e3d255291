//! What every layer shares: simulated time and seeded randomness.

pub mod random;
pub mod time;
