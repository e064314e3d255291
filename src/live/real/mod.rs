//! Real servers, shown through the same snapshots as a simulation.
//!
//! ```text
//! poll, or replay ─ scrapes ─► fold ─ frames ─► past ─► side ─► snapshot
//! ```
//!
//! A [`Watcher`] stands where a session does. It cannot simulate again to go back, so it keeps a
//! small frame for each tick. Like a session, it has no thread and no clock.

mod breakpoints;
mod chart;
mod fold;
mod frame;
mod log;
mod past;
mod poll;
mod replay;
mod side;
mod twin;
mod watcher;

pub use self::breakpoints::refusal;
pub use self::poll::{Heard, Poller};
pub use self::replay::{Replay, holds_scrapes};
pub use self::side::{Real, RealEngine};
pub use self::watcher::Watcher;
