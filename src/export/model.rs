//! What follows from a group's model: its size, and its cache.

use serde_json::{Value, json};

use super::json::without_nulls;
use crate::base::text::{count, number};
use crate::cluster::Group;

const GIB: f64 = (1_u64 << 30) as f64;

/// None if its timing has no model.
pub fn json(group: &Group) -> Option<Value> {
    let placed = group.timing.deployment()?;
    Some(json!({
        "parameters": placed.anatomy.parameters() as u64,
        "active_parameters": placed.anatomy.active_parameters() as u64,
        "weight_bytes": placed.weight_bytes() as u64,
        "kv_bytes_per_token": placed.kv_bytes_per_token() as u64,
        "kv_memory_bytes_per_gpu": placed.kv_memory() as u64,
        "kv_cache_tokens": group.logged_kv_tokens(),
        "description": without_nulls(json!(*placed.model)),
    }))
}

/// The same for people.
pub fn facts(group: &Group) -> Option<Vec<(&'static str, String)>> {
    let placed = group.timing.deployment()?;
    let (model, billions) = (&placed.anatomy, |count: f64| number(count / 1e9) + "B");
    let active = match model.is_mixture() {
        true => format!(", of which a token uses {}", billions(model.active_parameters())),
        false => String::new(),
    };
    let gib = |bytes: f64| number(bytes / GIB) + " GiB";
    let token = count(placed.kv_bytes_per_token() as u64);
    Some(vec![
        ("parameters", billions(model.parameters()) + &active),
        ("weights", format!("{} in {}", gib(placed.weight_bytes()), placed.precision.name())),
        ("KV", format!("{token} bytes for each further token of a long context")),
        ("room for KV", format!("{} on each GPU", gib(placed.kv_memory()))),
        ("cache", format!("{} tokens on each rank", count(group.logged_kv_tokens()))),
    ])
}
