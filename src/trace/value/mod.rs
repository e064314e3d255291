//! Reads one value from its text. An error is a message that quotes the text.

mod clock;
mod date;
mod list;
mod name;
mod number;

pub use clock::Clock;
pub use list::{items, next_json, push_ids, unquote};
pub use name::{normalize, unread_warning};
pub use number::{Notation, scaled};
