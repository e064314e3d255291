//! Every key of the scenario, for the what-if menu to find and complete.

use serde_json::{Value, json};

use crate::input::{self, Key};
use crate::live::Side;

#[derive(Clone, Debug, PartialEq)]
pub struct ScenarioKey {
    pub key: Key,
    /// The value in force. Empty if it is left to a default that only the run knows.
    pub value: String,
}

impl ScenarioKey {
    /// The keys of `engine` and `router` have the values of the selected worker's group.
    pub fn all(side: &Side, worker: u32) -> Vec<Self> {
        let mut tree = serde_json::to_value(&side.setup.scenario).unwrap_or_default();
        let keys = input::keys_of(&tree);
        if let Some(group) =
            side.workers.get(worker as usize).and_then(|it| side.groups.get(it.group))
        {
            (tree["engine"], tree["router"]) = (json!(group.engine), json!(group.router));
        }
        tree["workload"]["speedup"] = side.speedup.into();
        tree["workload"]["concurrency"] = side.concurrency.into();
        let with_value = |key: Key| {
            let value = match tree.pointer(&format!("/{}", key.name.replace('.', "/"))) {
                None | Some(Value::Null) => String::new(),
                Some(Value::String(text)) => text.clone(),
                Some(Value::Array(items)) if items.len() > 8 => String::new(),
                Some(value) => input::to_flow(value),
            };
            Self { key, value }
        };
        keys.into_iter().map(with_value).collect()
    }
}
