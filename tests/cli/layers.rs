//! Imports run one way, and the core stays pure.

use std::fs;
use std::path::{Path, PathBuf};

/// Each may import only those before it.
const LAYERS: [&str; 19] = [
    "base",
    "scenario",
    "workload",
    "trace",
    "timing",
    "kv",
    "engine",
    "router",
    "event",
    "cluster",
    "report",
    "condition",
    "input",
    "export",
    "sizing",
    "live",
    "tui",
    "serve",
    "cli",
];
const CORE: usize = 12;

const IMPURE: [&str; 9] = [
    "std::fs",
    "std::thread",
    "std::env",
    "Instant",
    "SystemTime",
    "tokio",
    "rayon",
    "collections::HashMap",
    "collections::HashSet",
];

/// The source of a layer, without its tests.
fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).expect("a folder").flatten().map(|entry| entry.path()) {
        if path.file_stem().is_some_and(|stem| stem.to_string_lossy().starts_with("test")) {
            continue;
        } else if path.is_dir() {
            found.extend(sources(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).expect("UTF-8");
            found.push((
                path,
                text.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default().to_owned(),
            ));
        }
    }
    found
}

fn assert_none(layer: &str, forbidden: &[String]) {
    let sources = sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer));
    assert!(!sources.is_empty(), "{layer}");
    for (path, text) in sources {
        let used: Vec<_> = forbidden.iter().filter(|name| text.contains(*name)).collect();
        assert!(used.is_empty(), "{} uses {used:?}", path.display());
    }
}

#[test]
fn a_layer_imports_only_those_below_it() {
    for (index, layer) in LAYERS.iter().enumerate() {
        let above: Vec<_> =
            LAYERS[index + 1..].iter().map(|name| format!("crate::{name}")).collect();
        assert_none(layer, &above);
    }
}

#[test]
fn the_core_has_no_clock_file_thread_or_seeded_hasher() {
    for layer in &LAYERS[..CORE] {
        assert_none(layer, &IMPURE.map(String::from));
    }
}
