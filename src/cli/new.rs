//! `kvscope new`.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;

use super::console;
use crate::export::atomic::{self, Existing};
use crate::input::{BUILTINS, Builtin, InputError};

const STARTER: &str = include_str!("starter.yaml");

const EXAMPLES: &str = "\
Examples:
  kvscope new mine.yaml
  kvscope new storm.yaml --from preemption-storm";

/// Write a commented starter scenario
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Where to write it
    file: PathBuf,
    /// Start from this built-in scenario
    #[arg(long, value_name = "NAME", hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(BUILTINS.iter().map(|builtin| builtin.name)))]
    from: Option<String>,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let text = args.from.as_deref().and_then(Builtin::named).map_or(STARTER, |from| from.text);
    let existing = if args.force { Existing::Replace } else { Existing::Keep };
    atomic::write(&args.file, text.as_bytes(), existing).map_err(|error| match error.kind() {
        std::io::ErrorKind::AlreadyExists => {
            InputError::new(format!("{error}; --force replaces it"))
        }
        _ => InputError::new(error),
    })?;
    console::note(format_args!("wrote {0}; watch it with: kvscope {0}", args.file.display()));
    Ok(())
}
