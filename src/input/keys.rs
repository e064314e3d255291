//! The keys of a scenario, read from its schema.

use serde_json::Value;

use crate::scenario::Scenario;

/// Every dotted key, without list positions. A type that holds itself is followed once.
pub fn all() -> Vec<String> {
    let schema = schemars::schema_for!(Scenario).to_value();
    let mut walk = Walk { root: &schema, entered: Vec::new(), keys: Vec::new() };
    walk.visit(&schema, "");
    walk.keys
}

/// The shortest dotted key that ends in `name`: where a misplaced key belongs.
pub fn home_of(name: &str) -> Option<String> {
    let homes = all().into_iter().filter(|key| format!(".{key}").ends_with(&format!(".{name}")));
    homes.min_by_key(|key| key.matches('.').count())
}

struct Walk<'a> {
    root: &'a Value,
    entered: Vec<&'a str>,
    keys: Vec<String>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, schema: &'a Value, prefix: &str) {
        if let Some(name) = schema["$ref"].as_str().filter(|name| !self.entered.contains(name))
            && let Some(definition) = self.root.pointer(name.trim_start_matches('#'))
        {
            self.entered.push(name);
            self.visit(definition, prefix);
            self.entered.pop();
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            self.keys.push(format!("{prefix}{name}"));
            self.visit(property, &format!("{prefix}{name}."));
        }
        let choices = ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array());
        for inner in choices.flatten().chain(schema.get("items")) {
            self.visit(inner, prefix);
        }
    }
}
