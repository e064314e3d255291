//! What every layer shares: simulated time and seeded randomness.

pub mod random;
pub mod text;
pub mod time;
