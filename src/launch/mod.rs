//! Scenario keys as the real engines' flags, and back.
//!
//! [`table`] pairs them one to one. What takes more than a pair, such as SGLang's count of GPUs
//! under DP attention, is a rule in [`arguments`].

mod arguments;
mod command;
mod routers;
mod table;
#[cfg(test)]
mod tests;

pub use command::{Launch, flags, quoted, set_arguments};
pub use routers::{DYNAMO, PRODUCTION_STACK, Router, SGLANG_GATEWAY};
pub use table::{DP_ATTENTION_CONSERVATIVENESS, Form, GIB, KEYS, Row};
