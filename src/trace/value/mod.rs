//! Reads one value from its text. An error is a message that quotes the text.

mod clock;
mod date;
mod list;
mod number;

pub use clock::Clock;
pub use list::{items, push_ids, unquote};
pub use number::Notation;
