//! `kvscope list`.

use super::console;
use crate::base::text::align_left;
use crate::input::{BUILTINS, DEFAULT_SCENARIO};

/// List the built-in scenarios
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<()> {
    let width = BUILTINS.iter().map(|builtin| builtin.name.len()).max().unwrap_or(0);
    for builtin in BUILTINS {
        let mark = if builtin.name == DEFAULT_SCENARIO { " (default)" } else { "" };
        let name = align_left(builtin.name, width);
        console::print(format_args!("{name}  {}{mark}", builtin.lesson()))?;
    }
    Ok(())
}
