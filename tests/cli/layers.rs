//! Imports run one way.

use std::fs;
use std::path::{Path, PathBuf};

/// Each may import only those before it.
const LAYERS: &[&str] = &[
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
    "launch",
    "input",
    "scrape",
    "export",
    "sizing",
    "import",
    "live",
    "tui",
    "serve",
    "cli",
];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).expect("a folder").flatten().map(|entry| entry.path());
    let paths =
        paths.filter(|it| !it.file_stem().expect("a name").to_string_lossy().starts_with("test"));
    let files = paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    files.filter(|file| file.extension().is_some_and(|it| it == "rs")).collect()
}

/// The first path in `code` that may lead outside `allowed`, from a module `depth` below the root.
/// What cannot be followed, such as `crate::{a, b}` or a re-export of the root, counts as one.
fn stray_path(code: &str, depth: usize, allowed: &[&str]) -> Option<String> {
    let code = code.split("#[cfg(test)]\nmod tests {").next()?.replace("pub(crate)", "");
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let paths =
        lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c)));
    let mut paths = paths.map(|path| path.split("::").collect::<Vec<_>>());
    let stray = paths.find(|path| match path.iter().position(|&part| part == "crate") {
        Some(root) => !path.get(root + 1).is_some_and(|layer| allowed.contains(layer)),
        None => path.len() > 1 && path.iter().filter(|&&part| part == "super").count() >= depth,
    });
    stray.map(|path| path.join("::"))
}

#[test]
fn a_layer_imports_only_those_before_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for (index, layer) in LAYERS.iter().enumerate() {
        for file in sources(&root.join(layer)) {
            let depth =
                file.iter().count() - root.iter().count() - usize::from(file.ends_with("mod.rs"));
            let code = fs::read_to_string(&file).expect("UTF-8");
            assert_eq!(stray_path(&code, depth, &LAYERS[..=index]), None, "{}", file.display());
        }
    }
}

#[test]
fn no_spelling_hides_an_import() {
    let hidden = [
        "use crate::tui::X;",
        "use crate::{base, tui};",
        "use crate as root;",
        "crate::Report",
        "super::super::tui",
    ];
    assert!(hidden.iter().all(|code| stray_path(code, 2, &["base"]).is_some()));
    assert_eq!(stray_path("pub(crate) use super::a; crate::base::b()", 2, &["base"]), None);
}

#[test]
fn the_code_that_contributing_quotes_is_in_the_source() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let read = |path: &str| std::fs::read_to_string(root.join(path)).unwrap();
    let guide = read("CONTRIBUTING.md");
    let links = guide.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
    let linked: String = links.map(|path| squeezed(&read(path))).collect();
    let quotes: Vec<_> =
        guide.split("```rust").skip(1).filter_map(|it| it.split_once("```")).collect();
    assert!(quotes.len() >= 3);
    for (quote, _) in quotes {
        assert!(linked.contains(&squeezed(quote)), "{quote}");
    }
}
